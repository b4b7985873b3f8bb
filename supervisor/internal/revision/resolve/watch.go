package resolve

import (
	"errors"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/watch"
)

// WatchRules returns the rules for watching the app's files. The rules have no paths if the app is not watched.
func WatchRules(r *revision.Revision) watch.Rules {
	rules := watch.Rules{
		Folder: r.Cwd, Script: r.Script, Ignore: r.Spec.IgnoreWatch, Builds: r.Spec.Build != "",
		Delay: time.Duration(r.Spec.WatchDelay), Poll: time.Duration(r.Spec.WatchPoll.Duration),
	}
	for _, path := range r.Spec.Watch {
		rules.Paths = append(rules.Paths, r.Locate(path))
	}
	return rules
}

func (r resolver) readWatch() error {
	err := WatchRules(r.Revision).Check()
	if fault, found := errors.AsType[*watch.PatternError](err); found && fault.Ignores {
		return &ipc.KeyError{Key: "ignore_watch", Err: err}
	} else if err != nil {
		return &ipc.KeyError{Key: "watch", Err: err}
	}
	return nil
}
