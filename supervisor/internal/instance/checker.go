package instance

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"gpm/supervisor/internal/hook"
	"gpm/supervisor/internal/instance/health"
	"gpm/supervisor/internal/sockets/addr"
)

const longestCheck = 5 * time.Minute

// checker sends a request to one process, or runs a command against it. Its methods wait, and are not for the actor.
type checker struct {
	run     *run
	dial    func(ctx context.Context, owner string, address addr.Address) (net.Conn, error)
	spawner hook.Spawner
	// claim keeps the requests on a connection from being counted.
	claim func(context.Context, net.Conn)
}

// Check runs a command line against the process, and returns the command's last lines.
func (i *Instance) Check(ctx context.Context, line string) ([]string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, longestCheck, fmt.Errorf("it ran for %s", longestCheck))
	defer cancel()
	var e endpoints
	i.actor.Call(func() { e = i.sockets.endpoints() })
	return i.checker.runCommand(ctx, e, line)
}

// checkHealth makes the revision's health check once.
func (c *checker) checkHealth(ctx context.Context, e endpoints) error {
	check := c.run.launch.Revision.Health
	if check.URL != "" {
		return health.Get(ctx, c.dialer(e), check.URL)
	}
	output, err := c.runCommand(ctx, e, check.Command)
	if err != nil && len(output) > 0 {
		return fmt.Errorf("%w: %s", err, output[len(output)-1])
	}
	return err
}

func (c *checker) dialer(e endpoints) health.Dial {
	return func(ctx context.Context) (net.Conn, error) {
		address, listens := e.checked()
		if !listens {
			return nil, errors.New("it listens on no port")
		}
		return c.dial(ctx, c.run.key, address)
	}
}

// runCommand runs a command line whose $PORT leads to this process alone. The command's requests are not counted.
func (c *checker) runCommand(ctx context.Context, e endpoints, line string) ([]string, error) {
	launch := &c.run.launch
	env := launch.Revision.Identity(launch.ID, launch.Index)
	env["GPM_PID"] = strconv.Itoa(c.run.pid)
	if _, listens := e.checked(); listens {
		dial := c.dialer(e)
		tunnel, err := health.Tunnel(ctx, func(ctx context.Context) (net.Conn, error) {
			conn, err := dial(ctx)
			if err == nil {
				c.claim(ctx, conn)
			}
			return conn, err
		})
		if err != nil {
			return nil, err
		}
		env["PORT"] = strconv.Itoa(tunnel)
	}
	return hook.Hook{Revision: launch.Revision, Line: line, Env: env}.Run(ctx, c.spawner)
}
