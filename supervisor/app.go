package supervisor

import (
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor/internal/hub"
	"gpm/supervisor/internal/port"
	"gpm/supervisor/internal/proc"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/mailbox"
)

type app struct {
	*Supervisor
	key, name string
	created   time.Time
	events    *mailbox.Mailbox[func()]
	ports     *port.Set
	log       *logs.Log
	view      atomic.Pointer[view]
	evener    evener
	hub       *hub.Hub

	// The rest belongs to the app's goroutine.
	state
	byKey            map[string]*process
	tasks            []*task // the first one runs
	rolling          *revision.Revision
	stored           map[int]*revision.Revision // what the keeper has of them
	watching         watching
	proxies          map[port.Address]*slot
	deleted          bool
	inKeeper, onDisk []byte
	frozen           bool // the disk keeps what it has, whatever happens
	unsaved          error
	saveAt           time.Time
	alerts           [len(alarming)]alert
	experiment       experiment
	plan             *port.Plan
	committed        []func()        // run once the state is stored
	callers          []chan struct{} // closed after that

	memoryWatch, clientWatch, healing pace
	warnedOfClients                   *revision.Revision

	// These last for one pass.
	now, alarm time.Time
	table      *proc.Table
}

func (s *Supervisor) newApp(stored state) *app {
	stored.Format = recordFormat
	name := stored.Revisions[stored.Current].Spec.Name
	a := &app{
		Supervisor: s, key: keyOf(name), name: name, frozen: s.ephemeral, created: stored.Created,
		events: mailbox.New[func()](), state: stored, stored: map[int]*revision.Revision{},
		byKey: map[string]*process{}, proxies: map[port.Address]*slot{}, now: time.Now(),
	}
	a.log, a.hub = s.logs.Open(a.name), hub.New()
	a.log.RotateBy(rotationOf(&a.current().Spec))
	if a.Config.Version == 0 {
		a.Config.Data = ipc.Values{}
	} else if line, err := hub.ConfigLine(a.Config); err == nil { // It has been sent before.
		a.hub.Configure(line)
	}
	a.ports = port.NewSet(s.keeper, a.key+portKeys, func(owner string) { a.postAbout(owner, a.auditSoon) })
	a.publish()
	return a
}

func (a *app) run() {
	alarm := time.NewTimer(0)
	alarm.Stop()
	for !a.deleted || !a.events.CloseIfEmpty() {
		select {
		case <-a.events.Arrived():
		case <-alarm.C:
		}
		a.now, a.alarm, a.table = time.Now(), time.Time{}, nil
		for _, event := range a.events.Take() {
			event()
		}
		a.judgeNewcomers()
		a.stepTasks()
		a.tendProxies()
		a.fillSlots()
		a.keepTime()
		a.watchFiles()
		a.watchHealth()
		a.watchMemory()
		a.watchClients()
		a.signalConfig()
		a.runAlerts()
		a.commit()
		if alarm.Stop(); !a.alarm.IsZero() {
			alarm.Reset(time.Until(a.alarm))
		}
	}
}

// reached reports whether the time has come, and if not, has the app look again when it has.
func (a *app) reached(t time.Time) bool {
	if !a.now.Before(t) {
		return true
	}
	a.lookAgainAt(t)
	return false
}

func (a *app) lookAgainAt(t time.Time) {
	if a.alarm.IsZero() || t.Before(a.alarm) {
		a.alarm = t
	}
}

// call waits until the event has run and its effects are stored. It reports false if the app is gone.
func (a *app) call(event func()) bool {
	done := make(chan struct{})
	posted := a.events.Post(func() {
		event()
		a.callers = append(a.callers, done)
	})
	if posted {
		<-done
	}
	return posted
}

// postAbout drops the event if the process has gone.
func (a *app) postAbout(key string, event func(*process)) {
	a.events.Post(func() {
		if p := a.byKey[key]; p != nil {
			event(p)
		}
	})
}

func (a *app) tree(p *process) []proc.Process {
	if a.table == nil {
		var err error
		if a.table, err = a.scanner.Scan(); err != nil {
			a.complain(err)
			return nil
		}
	}
	return a.table.Tree(p.root)
}

// note writes to the app's log.
func (a *app) note(p *process, format string, args ...any) {
	a.log.Note(p.Index, fmt.Sprintf(format, args...))
}

func (a *app) noteOfApp(format string, args ...any) {
	a.log.Note(logs.NoInstance, fmt.Sprintf(format, args...))
}

// warn also tells the operator whose command runs now, if there is one.
func (a *app) warn(p *process, format string, args ...any) {
	a.note(p, format, args...)
	if len(a.tasks) > 0 && !p.isProxy() {
		a.tasks[0].report(p.slot, true, fmt.Sprintf(format, args...))
	}
}

// warnOfApp is the same for what holds for every instance.
func (a *app) warnOfApp(message string) {
	a.noteOfApp("%s", message)
	if len(a.tasks) > 0 {
		a.tasks[0].report(nil, true, message)
	}
}

// complain logs a failure of gpm's own that has no caller to go to.
func (a *app) complain(err error) {
	if err != nil {
		log.Printf("%s: %v", a.name, err)
	}
}
