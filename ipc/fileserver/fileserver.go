// Package fileserver has the variables by which the CLI and the daemon set up `gpm serve`.
//
// It is not a supported API.
package fileserver

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"
)

// Script names the file server. An app is the file server if it has this script and a variable that begins with Prefix.
const Script = "serve"

// DefaultPort is the default port of `pm2 serve`.
const DefaultPort = 8080

// The variables have PM2's names.
const (
	Prefix      = "PM2_SERVE_"
	PathVar     = Prefix + "PATH"
	PortVar     = Prefix + "PORT"
	HostVar     = Prefix + "HOST"
	SPAVar      = Prefix + "SPA"
	ListingVar  = Prefix + "FTP"
	AuthVar     = Prefix + "BASIC_AUTH"
	UsernameVar = AuthVar + "_USERNAME"
	PasswordVar = AuthVar + "_PASSWORD"
	homepageVar = Prefix + "HOMEPAGE"
)

// Configures reports whether any of the variables is the server's.
func Configures[Value any](env map[string]Value) bool {
	for name := range env {
		if strings.HasPrefix(name, Prefix) {
			return true
		}
	}
	return false
}

// Check refuses the variables with which the server would not start.
func Check(env map[string]string) error {
	_, err := OptionsOf(func(name string) string { return env[name] })
	return err
}

// Options are the file server's settings, as read from the variables.
type Options struct {
	Homepage     string
	SPA, Listing bool
	// Username is empty if the site is open to all.
	Username, Password string
}

// OptionsOf reads the variables.
func OptionsOf(variable func(string) string) (Options, error) {
	o := Options{
		SPA: variable(SPAVar) == "true", Listing: variable(ListingVar) == "true",
		Homepage: path.Clean("/" + cmp.Or(variable(homepageVar), "index.html")),
	}
	if Hidden(o.Homepage) {
		return o, fmt.Errorf("%s names a dotfile, which is never served; rename the page", homepageVar)
	}
	auth := variable(AuthVar)
	username := variable(UsernameVar)
	password := variable(PasswordVar)
	switch {
	// No auth. A partial setting is an error below, and never an open site.
	case auth == "false" || auth+username+password == "":
	case username == "":
		return o, fmt.Errorf("basic auth has no user name; give --basic-auth-username, or set %s", UsernameVar)
	case password == "":
		return o, fmt.Errorf("basic auth has no password; give --basic-auth-password, or set %s", PasswordVar)
	case strings.Contains(username, ":"):
		return o, errors.New("basic auth cannot carry a user name with a colon; choose another")
	default:
		o.Username = username
		o.Password = password
	}
	return o, nil
}

// Hidden reports whether a clean path from the site's root has a part that begins with a dot.
func Hidden(name string) bool {
	if rest, public := strings.CutPrefix(name+"/", "/.well-known/"); public {
		name = "/" + rest
	}
	return strings.Contains(name, "/.")
}
