package pm2

import (
	"log"
	"maps"
	"reflect"
	"sync"
	"time"

	"gpm/ipc"
)

// The next call of one command comes within this time of the last.
const longestPause = 5 * time.Second

// deploy is of a whole app, and answers the call for each of its ids.
type deploy struct {
	verb ipc.Verb
	env  object       // as its first call had it
	app  string       // its name afterwards
	run  func() error // once
	// answered is when it last answered a call. It is zero while it is under way.
	answered time.Time
}

func (s *session) deployer(verb ipc.Verb) func(update) (any, error) {
	return func(u update) (any, error) {
		if u.ID == nil {
			return nil, errNoID
		}
		d, err := s.plan(verb, u)
		if err == nil {
			err = s.await(d)
		}
		if err != nil { // For an object or a file, the library drops the error.
			log.Printf("daemon: PM2's library could not %s the id %d: %.500q", verb, *u.ID, err.Error())
			return nil, err
		}
		return s.process(*u.ID)
	}
}

// await lets no later call take a deploy that has failed.
func (s *session) await(d *deploy) error {
	err := d.run()
	s.mu.Lock()
	defer s.mu.Unlock()
	if d.answered = time.Now(); err != nil {
		maps.DeleteFunc(s.deploys, func(_ id, other *deploy) bool { return other == d })
	}
	return err
}

// plan takes the whole app where one instance cannot go alone:
// to another name, release, settings or variables, after a build, or under a guard.
func (s *session) plan(verb ipc.Verb, u update) (*deploy, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	target, begun := u.ID.target(), s.takeBegun(verb, u)
	if begun != nil && begun.answered.IsZero() {
		return begun, nil
	} else if begun != nil {
		target = begun.app // It may have lost that id.
	}
	app, err := s.wholeApp(target)
	if err != nil {
		return nil, err
	}
	command, err := s.command(u, app)
	if err != nil {
		return nil, err
	}
	changes, err := s.changes(command)
	if err != nil || begun != nil && !changes {
		return begun, err
	}
	maps.DeleteFunc(s.deploys, func(_ id, other *deploy) bool { return other.app == app.Name })
	d := &deploy{verb: verb, env: u.Env, app: app.Name}
	if name := asText(command.Changes["name"]); name != "" {
		d.app = name
	}
	guarded := verb == ipc.Reload && (len(app.Spec.Canary) > 0 || app.Spec.CanaryCheck != "" || app.Spec.Probation > 0)
	if app.Count > 1 && !changes && app.Spec.Build == "" && !guarded {
		command = ipc.Command{Targets: []string{u.ID.target()}}
	} else {
		for _, sibling := range app.Instances {
			s.deploys[id(sibling.ID)] = d
		}
		delete(s.deploys, *u.ID)
	}
	d.run = sync.OnceValue(func() error { return s.run(verb, command) })
	return d, nil
}

// takeBegun returns the deploy that the same call for another id has begun, if that is recent.
func (s *session) takeBegun(verb ipc.Verb, u update) *deploy {
	d := s.deploys[*u.ID]
	delete(s.deploys, *u.ID)
	if d == nil || d.verb != verb || !reflect.DeepEqual(d.env, u.Env) ||
		!d.answered.IsZero() && time.Since(d.answered) > longestPause {
		return nil
	}
	return d
}

func (s *server) wholeApp(target string) (*ipc.App, error) {
	part, err := s.appOf(target)
	if err != nil {
		return nil, err
	}
	apps, err := s.apps.Apps([]string{part.Name}, true)
	if err != nil {
		return nil, err
	}
	return &apps[0], nil
}

func (s *server) changes(command ipc.Command) (bool, error) {
	if command.Changes["name"] != nil { // Check is of a reload, which takes no name.
		return true, nil
	}
	plans, err := s.apps.Check(command)
	return err == nil && len(plans[0].Changes) > 0, err
}
