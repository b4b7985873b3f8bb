package resolve

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"gpm/ipc"
	sh "gpm/ipc/shell"
	"gpm/supervisor/internal/revision"
)

func (r resolver) readHealthCheck() (err error) {
	check := strings.TrimSpace(r.Spec.HealthCheck)
	words := strings.Fields(check)
	scheme, _, _ := strings.Cut(strings.ToLower(check), ":")
	if number, err := strconv.ParseUint(r.Env["PORT"], 10, 16); err == nil {
		r.Health.Port = uint16(number)
	}
	switch {
	case check == "":
	case scheme == "tcp" || strings.Trim(check, ":0123456789") == "":
		err = errors.New("a TCP check would always pass, as gpm holds the listener; " +
			"give an HTTP path such as /healthz, or a command")
	case scheme == "https":
		err = errors.New("gpm speaks no TLS; give a command, such as curl -fsk https://127.0.0.1:$PORT/healthz")
	case scheme == "http":
		err = r.readHealthURL(check)
	case check[0] == '/' && len(words) == 1 && !executable(check):
		err = r.readHealthURL("http://localhost" + check)
	default:
		r.Health.Command = check
		if _, found := r.findProgram(check); !found && len(words) == 1 && !sh.HasSyntax(check) {
			err = fmt.Errorf("there is no program %s; an HTTP path begins with a slash", check)
		}
	}
	steerable := slices.ContainsFunc(r.Sockets, func(s revision.Socket) bool { return s.Address.Path == "" })
	if err == nil && r.Health.URL != "" && r.Activated() && r.Spec.Clustered() && !steerable {
		err = errors.New(
			"a request cannot be aimed at one instance on a Unix socket that all share; add a TCP address to listen")
	}
	if err != nil {
		return &ipc.KeyError{Key: "health_check", Err: err}
	}
	return nil
}

func (r resolver) readHealthURL(text string) error {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" {
		return fmt.Errorf("%q is not a URL; write it as /healthz or http://localhost:9090/healthz", r.Spec.HealthCheck)
	}
	if number, err := strconv.ParseUint(parsed.Port(), 10, 16); err == nil && number > 0 {
		r.Health.Port = uint16(number)
	} else if parsed.Port() != "" {
		return fmt.Errorf("%s is not a port; give one from 1 to 65535", parsed.Port())
	}
	r.Health.URL = text
	return nil
}
