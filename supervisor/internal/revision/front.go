package revision

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/certs"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/userfile"
)

const (
	letsEncrypt = "https://acme-v02.api.letsencrypt.org/directory"
	longestName = 253
	mostHosts   = 100
	longestPage = 64 << 10
)

// Front is what the proxy does for an app, beside passing its requests on.
type Front struct {
	Hosts     []string      `json:"Hosts,omitempty"`  // in lower case, and without ports
	Prefix    string        `json:"Prefix,omitempty"` // without a slash at its end
	TLS       *certs.Source `json:"TLS,omitempty"`
	Redirect  port.Address  `json:"Redirect,omitzero"`
	PausePage string        `json:"PausePage,omitempty"`
}

// Fronts lists the addresses on which the app needs a proxy.
func (r *Revision) Fronts() []port.Address {
	return slices.DeleteFunc([]port.Address{r.Proxy, r.Front.Redirect}, func(a port.Address) bool {
		return a == port.Address{}
	})
}

// Certificates is what the app needs for TLS.
func (r *Revision) Certificates() certs.Need {
	return certs.Need{Source: r.Front.TLS, Names: r.Front.Hosts, User: r.Credential()}
}

// SharesFront reports whether the app leaves some requests on its address to others.
func (r *Revision) SharesFront() bool { return len(r.Front.Hosts) > 0 || r.Front.Prefix != "" }

// Clash says why two apps cannot both be on an address, if they cannot.
// Otherwise one is the closer match for any request.
func (r *Revision) Clash(other *Revision) error {
	at := slices.IndexFunc(r.Fronts(), func(a port.Address) bool { return slices.Contains(other.Fronts(), a) })
	if at < 0 || r.Front.Prefix != other.Front.Prefix {
		return nil
	}
	taken := "every host"
	isTheirs := func(host string) bool { return slices.Contains(other.Front.Hosts, host) }
	if i := slices.IndexFunc(r.Front.Hosts, isTheirs); i >= 0 {
		taken = r.Front.Hosts[i] + r.Front.Prefix
	} else if len(r.Front.Hosts)+len(other.Front.Hosts) > 0 {
		return nil
	} else if r.Front.Prefix != "" {
		taken = r.Front.Prefix
	}
	return fmt.Errorf("cannot listen on %s: %w by the app %s, which has %s there; "+
		"give each its own `hosts` or `path_prefix`", r.Fronts()[at], syscall.EADDRINUSE, other.Spec.Name, taken)
}

func (r *Revision) readFront() error {
	if !r.Proxied() {
		return nil
	}
	for _, step := range []struct {
		key  string
		read func() error
	}{
		{"hosts", r.readHosts}, {"path_prefix", r.readPrefix}, {"redirect_http", r.readRedirect},
		{"tls_cert", r.readCertificate}, {"tls", r.readAuthority}, {"pause_page", r.readPausePage},
	} {
		if err := step.read(); err != nil {
			return &ipc.KeyError{Key: step.key, Err: err}
		}
	}
	return nil
}

func (r *Revision) readHosts() error {
	if len(r.Spec.Hosts) > mostHosts {
		return fmt.Errorf("it has more than %d; use a wildcard, or split them among several apps", mostHosts)
	}
	name := regexp.MustCompile(`^((?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])\.?(?::\d+)?$`)
	for _, given := range r.Spec.Hosts {
		parts := name.FindStringSubmatch(strings.ToLower(strings.TrimSpace(given)))
		if parts == nil || len(parts[1]) > longestName {
			return fmt.Errorf("%q is not a host's name; write it as shop.example or *.shop.example, "+
				"and an international name in its xn-- form", given)
		} else if host := strings.Trim(parts[1], "[]"); !slices.Contains(r.Front.Hosts, host) {
			r.Front.Hosts = append(r.Front.Hosts, host)
		}
	}
	return nil
}

func (r *Revision) readPrefix() error {
	given := string(r.Spec.PathPrefix)
	if given != "" && (given[0] != '/' || strings.ContainsAny(given, "?#*%")) {
		return fmt.Errorf("%q is not the start of a path; write it as /api, with no pattern and no escape", given)
	}
	r.Front.Prefix = strings.TrimSuffix(path.Clean("/"+given), "/")
	return nil
}

func (r *Revision) readRedirect() (err error) {
	const http, https = 80, 443
	switch given := string(r.Spec.RedirectHTTP); {
	case given == "" && r.Spec.TLS != "" && r.Proxy.TCP.Port() == https:
		r.Front.Redirect.TCP = netip.AddrPortFrom(r.Proxy.TCP.Addr(), http)
	case given != "" && !strings.EqualFold(given, "none"):
		r.Front.Redirect, err = port.ParseAddress(given, r.Spec.Cwd)
	}
	if r.Front.Redirect == r.Proxy {
		return errors.New("the proxy's own address redirects already; give another, such as 80")
	}
	return err
}

func (r *Revision) inCwd(file ipc.Optional) string {
	if file == "" || filepath.IsAbs(string(file)) {
		return string(file)
	}
	return filepath.Join(r.Cwd, string(file))
}

func (r *Revision) readCertificate() error {
	if r.Spec.TLSCert == "" {
		return nil
	}
	r.Front.TLS = &certs.Source{CertFile: r.inCwd(r.Spec.TLSCert), KeyFile: r.inCwd(r.Spec.TLSKey)}
	leaf, err := r.Certificates().ReadOwn()
	if err != nil {
		// An app that has been served from these files can start without them.
		if home, _ := ipc.Home(); r.Certificates().HasCopy(home, r.Spec.Name) {
			r.Caveats = append(r.Caveats, fmt.Sprintf("tls_cert is unfit, so a reload would fail: %v", err))
			return nil
		}
		return fmt.Errorf("%w; give the chain and its key, as PEM files without a passphrase", err)
	}
	if time.Now().After(leaf.NotAfter) {
		r.Caveats = append(r.Caveats, "tls_cert expired on "+leaf.NotAfter.Format(time.DateOnly)+
			", so clients will refuse it; renew it, and reload")
	}
	for _, host := range r.Front.Hosts {
		if !certs.Covers(leaf, host) {
			r.Caveats = append(r.Caveats, "tls_cert is not for "+host+", so clients will refuse it; get one that is")
		}
	}
	return nil
}

func (r *Revision) readAuthority() error {
	if r.Spec.TLS == "" {
		return nil
	}
	for _, host := range r.Front.Hosts {
		if _, notIP := netip.ParseAddr(host); notIP == nil || host[0] == '*' {
			return fmt.Errorf("gpm can prove only a plain name to an authority, and not %s; "+
				"list the names, or give tls_cert and tls_key", host)
		}
	}
	r.Front.TLS = &certs.Source{
		Hosts: r.Front.Hosts, Directory: cmp.Or(string(r.Spec.ACMEDirectory), letsEncrypt),
		Email: string(r.Spec.ACMEEmail), CAFile: r.inCwd(r.Spec.ACMECA), OverHTTP: r.Front.Redirect != port.Address{},
	}
	return nil
}

func (r *Revision) readPausePage() error {
	if r.Spec.PausePage == "" {
		return nil
	}
	page, err := userfile.ReadPublic(r.inCwd(r.Spec.PausePage), r.Spec.Cwd, r.Credential(), longestPage)
	if err != nil {
		return fmt.Errorf("%w; give a small HTML page", err)
	}
	r.Front.PausePage = string(page)
	return nil
}
