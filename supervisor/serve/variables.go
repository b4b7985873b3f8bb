package serve

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"
)

// Script is the script of an app that is this server, if it also has a variable with the Prefix.
const Script = "serve"

// DefaultPort is PM2's.
const DefaultPort = 8080

// The variables are PM2's.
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
	_, err := newSite("", func(name string) string { return env[name] })
	return err
}

func newSite(folder string, variable func(string) string) (*site, error) {
	s := &site{
		folder: folder, spa: variable(SPAVar) == "true", listing: variable(ListingVar) == "true",
		homepage: path.Clean("/" + cmp.Or(variable(homepageVar), index)),
	}
	if hidden(s.homepage) {
		return nil, fmt.Errorf("%s names a dotfile, which is never served; rename the page", homepageVar)
	}
	auth, username, password := variable(AuthVar), variable(UsernameVar), variable(PasswordVar)
	switch {
	case auth == "false" || auth+username+password == "": // Half of the settings never leaves a site open.
	case username == "":
		return nil, fmt.Errorf("basic auth has no user name; give --basic-auth-username, or set %s", UsernameVar)
	case password == "":
		return nil, fmt.Errorf("basic auth has no password; give --basic-auth-password, or set %s", PasswordVar)
	case strings.Contains(username, ":"):
		return nil, errors.New("basic auth cannot carry a user name with a colon; choose another")
	default:
		s.login = digest(username, password)
	}
	return s, nil
}
