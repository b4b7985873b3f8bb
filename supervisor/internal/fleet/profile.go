package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"gpm/ipc"
)

// Profile takes a CPU profile or a heap snapshot of one process.
func (f *Fleet) Profile(
	ctx context.Context, query ipc.ProfileQuery, send func(ipc.ProfileLine) error,
) (none ipc.Profiled, _ error) {
	switch {
	case query.Target == "":
		return none, errors.New("no target was given; name an app, or an instance's id")
	case query.Heap && query.For != 0:
		return none, errors.New("a heap snapshot is of one moment; leave out --for")
	case query.For > ipc.LongestProfileTime:
		const long = "a profile lasts at most %s, as the app holds it in memory; shorten --for"
		return none, fmt.Errorf(long, ipc.LongestProfileTime)
	}
	matches, err := f.match([]string{query.Target})
	if err != nil {
		return none, err
	}
	if len(matches) != 1 {
		return none, fmt.Errorf("%q is not one app; give an app's name, or an instance's id", query.Target)
	}
	query.For = cmp.Or(query.For, ipc.DefaultProfileTime)
	return matches[0].app.Profile(ctx, query, f.describe(matches, false)[0].Instances, send)
}
