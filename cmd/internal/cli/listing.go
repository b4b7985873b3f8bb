package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	pm2view "gpm/cmd/internal/pm2/view"
	"gpm/ipc"
	"gpm/ipc/pm2"
)

// listing is what the flags say about a table of instances.
type listing struct {
	mini bool
	sort string
}

func (l *listing) addFlags(flags *pflag.FlagSet) {
	flags.BoolVarP(&l.mini, "mini-list", "m", false, "print a plain paragraph for each instance")
	flags.StringVar(&l.sort, "sort", "",
		"order by `FIELD[:desc]`: id, name, namespace, pid, status, cpu, memory, or uptime, which is by start time")
}

type order func(a, b ipc.Instance) int

func by[T cmp.Ordered](field func(ipc.Instance) T) order {
	return func(a, b ipc.Instance) int { return cmp.Compare(field(a), field(b)) }
}

func parseOrder(text string) (order, error) {
	orders := map[string]order{
		"id":        by(func(i ipc.Instance) int { return i.ID }),
		"name":      by(func(i ipc.Instance) string { return i.Name }),
		"namespace": by(func(i ipc.Instance) string { return i.Namespace }),
		"pid":       by(func(i ipc.Instance) int { return i.PID }),
		"status":    by(func(i ipc.Instance) ipc.Status { return i.Status }),
		"cpu":       by(func(i ipc.Instance) float64 { return i.CPU }),
		"memory":    by(func(i ipc.Instance) ipc.Size { return i.Memory }),
		"uptime":    by(func(i ipc.Instance) int64 { return i.Started.UnixMilli() }),
	}
	field, direction, _ := strings.Cut(strings.ToLower(text), ":")
	switch ascending := orders[field]; {
	case ascending != nil && direction == "desc":
		return func(a, b ipc.Instance) int { return ascending(b, a) }, nil
	case ascending != nil && (direction == "asc" || direction == ""):
		return ascending, nil
	}
	return orders["name"], errors.New("--sort cannot order by " + strconv.Quote(text) + "; give one of " +
		strings.Join(slices.Sorted(maps.Keys(orders)), ", ") + ", and :desc after it to reverse")
}

// order leaves the daemon's as it is, unless --sort is given. PM2's table is by name, and takes any field.
func (c *cli) order() (order, error) {
	if c.listing.sort == "" && (c.face == asGPM || c.listing.mini || c.json) {
		return func(_, _ ipc.Instance) int { return 0 }, nil
	}
	chosen, err := parseOrder(cmp.Or(c.listing.sort, "name"))
	if err != nil && c.face != asGPM {
		c.errs.Warning(err.Error())
		return chosen, nil
	}
	return chosen, err
}

// listAsPM2 prints PM2's table, or its short list, and returns the number of rows.
func (c *cli) listAsPM2(ctx context.Context, targets ...string) (int, error) {
	inOrder, err := c.order()
	if err != nil {
		return 0, err
	}
	apps, err := c.apps(ctx, targets...)
	if err != nil {
		return 0, err
	}
	processes := c.processesOf(apps)
	slices.SortStableFunc(processes, func(a, b pm2view.Process) int { return inOrder(a.Instance, b.Instance) })
	if c.listing.mini {
		pm2view.Mini(c.out, processes)
	} else {
		pm2view.List(c.out, processes)
	}
	return len(processes), nil
}

func (c *cli) processesOf(apps []ipc.App) (processes []pm2view.Process) {
	owner := c.owner()
	for _, app := range apps {
		listed := pm2.List([]ipc.App{app})
		for n, i := range oneForEachID(app.Instances) {
			processes = append(processes, pm2view.Process{Instance: i, App: &app, Settings: listed[n].Env, User: owner})
		}
	}
	return processes
}

// owner is whom the daemon runs as.
func (c *cli) owner() string {
	var home syscall.Stat_t
	_ = syscall.Stat(c.home, &home) // Without a home, there is no app to show it for.
	id := strconv.Itoa(int(home.Uid))
	if account, err := user.LookupId(id); err == nil {
		return account.Username
	}
	return id
}

// listAfter prints the table that follows a verb. PM2's has every app, and not only those that the verb changed.
func (c *cli) listAfter(ctx context.Context, verb ipc.Verb, changed []ipc.Instance) {
	switch {
	case c.face == asGPM && len(changed) > 0:
		c.out.Printf("\n")
		c.out.Instances(changed)
	case c.face != asGPM && verb != ipc.Kill && (len(changed) > 0 || verb == ipc.Delete):
		if _, err := c.listAsPM2(ctx); err != nil { // The verb has succeeded all the same.
			c.errs.Warning("cannot list the apps: " + err.Error())
		}
	}
}
