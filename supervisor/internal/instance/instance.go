// Package instance is one run of a revision: its spawn, sockets, readiness, health, drain and end.
//
// Each instance has a goroutine of its own, on which all looking and waiting is done. It decides nothing about
// its fate: it reports what it finds as the model's events, and is told what to do. No method that tells it waits.
package instance

import (
	"context"
	"reflect"
	"sync"
	"time"

	"gpm/supervisor/internal/actor"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/channel/hub"
	"gpm/supervisor/internal/channel/requests"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/process/child"
	"gpm/supervisor/internal/process/keeper"
	"gpm/supervisor/internal/revision"
)

// afterAdoption is the same for all instances, so that they share a scan.
var afterAdoption = sync.OnceValue(func() time.Time { return time.Now().Add(time.Second) })

// Instance is the daemon's end of a [model.Process].
type Instance struct {
	launch model.Launch
	key    string
	group  *Group
	report func(model.Event)
	actor  *actor.Actor

	// These are set before the first event, and never change.
	child  *child.Child
	member *hub.Member
	custom hub.Custom

	sighting sighting

	// The rest belongs to the actor.
	clock           model.Clock
	found, reported model.Findings
	sockets         sockets
	startup         startup
	acceptChecks    acceptChecks
	healthChecks    healthChecks
	limitChecks     limitChecks
	mode            requests.Mode
	preloads        []*channel.Conn
	mainThreads     map[int]*channel.Conn // those of the preloads, by pid
	profiling       bool

	serving, retired bool
	drainBy          time.Time
	cancelDrain      context.CancelFunc
	cancelSpawn      context.CancelFunc // ends the wait for certificates
}

// New returns an instance that has yet to be spawned or adopted. report must not wait.
func (g *Group) New(launch model.Launch, report func(model.Event)) *Instance {
	i := &Instance{launch: launch, key: g.needs.Spawner.KeyOf(launch.Serial), group: g, report: report}
	i.actor, i.mainThreads = actor.New(i.pass), map[int]*channel.Conn{}
	i.sockets = sockets{
		launch: &i.launch, key: i.key, group: g, clock: &i.clock, found: &i.found,
		promised: map[uint64]*channel.Conn{}, mayProbe: i.mayProbe,
	}
	return i
}

// Adopt takes over the process of an earlier daemon, as that left it.
func (i *Instance) Adopt(p *model.Process, entry keeper.Entry) {
	i.group.members.Store(i.key, i)
	i.actor.Call(func() {
		i.found, i.reported = p.Findings, p.Findings
		i.serving, i.retired, i.found.Ready = p.Serving(), !p.Live(), p.Serving()
		i.attach(i.group.needs.Spawner.Adopt(i.spec(), entry))
		if pid := i.found.Snapshot.PID; pid != 0 {
			go i.awaitSnapshot(pid)
		}
		if i.serving && !i.found.Incomplete { // Nothing waits for its further ports, and the daemon has more to do.
			i.startup.resumes = afterAdoption()
		}
		if i.serving || i.retired {
			return
		}
		i.found.Settling, i.found.Incomplete = i.startsUnsettled()
		i.sockets.auditSoon()
	})
	i.group.needs.Config.Include(i.launch.Revision.Account)
}

func (i *Instance) attach(c *child.Child) {
	i.child, i.sockets.child = c, c
	i.member = i.group.needs.Hub.Join(i.launch.Index, c.Started)
	if i.launch.Revision.Observer() != revision.ByNobody {
		i.group.needs.Requests.Join(i.launch.Serial, i.launch.Index, i.launch.Number)
	}
}

// Member is its part in the app's messages.
func (i *Instance) Member() *hub.Member { return i.member }

// Serve tells it that it has traffic.
func (i *Instance) Serve() {
	i.actor.Post(func() {
		i.serving, i.found.Ready = true, true
		i.instruct(i.preloads...)
	})
}

// Inspect returns once it has reported where it listens now.
func (i *Instance) Inspect() {
	i.actor.Call(func() {
		if i.child != nil && !i.retired {
			i.sockets.audit()
			i.sockets.survey()
			i.summarize()
			i.publish()
		}
	})
}

// pass follows each batch of events with a look at where the process stands.
func (i *Instance) pass(batch func()) {
	i.clock, i.sockets.scanned = model.Clock{Now: time.Now()}, nil
	batch()
	if i.child == nil {
		if i.retired && i.cancelSpawn != nil {
			i.cancelSpawn()
		}
		return
	}
	if i.sockets.auditWhenDue() && !i.retired {
		i.checkBound()
	}
	switch {
	case i.retired, i.found.Snapshot.PID != 0:
	case !i.serving:
		i.judgeStart()
	default:
		i.followSettling()
		i.checkHealth()
		i.checkLimits()
		i.publish()
	}
	i.actor.WakeAt(i.clock.Alarm)
}

// publish reports the findings if they have changed. Their lists are replaced and never changed.
func (i *Instance) publish() {
	if !reflect.DeepEqual(i.found, i.reported) {
		i.reported = i.found
		i.report(i.found)
	}
}

func (i *Instance) age(d time.Duration) bool { return i.clock.Reached(i.child.Started.Add(d)) }
