package instance

import (
	"maps"
	"slices"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/channel/requests"
	"gpm/supervisor/internal/traffic"
)

// listen handles a connection's lines.
// Each is handled before the next is read, so a flood fills only the child's socket.
func (i *Instance) listen(conn *channel.Conn) {
	i.actor.Call(func() {}) // The spawn has ended.
	cause := conn.Serve(func(m channel.Message) {
		switch m.Type {
		case channel.KeptAlive:
			i.group.needs.Rebalancer.Note(i.key, conn, m.Count)
		case channel.Requests:
			i.counted(m.Reports)
		case channel.Idle:
			i.group.needs.Ports.Park(m.File, time.Duration(m.KeepMS)*time.Millisecond)
		case channel.Subscribe:
			i.member.Subscribe(conn)
		case channel.Unsubscribe:
			i.member.Unsubscribe(conn)
		default:
			i.actor.Call(func() { i.heard(conn, m) })
		}
	}, func(e channel.Envelope) {
		if i.custom.Hear(e.Type, e.Data); !i.member.Hear(conn, e) {
			i.group.needs.Publish(ipc.Event{
				Time: time.Now(), Type: ipc.EventMessage, App: i.group.needs.Spawner.Name(), Data: e.Line,
				Instance: &i.launch.Index, PID: i.child.Root.PID, Revision: i.launch.Number,
			})
		}
	})
	i.member.HangUp(conn, cause)
	i.group.needs.Rebalancer.Forget(conn)
	i.actor.Post(func() {
		i.preloads = slices.DeleteFunc(i.preloads, func(other *channel.Conn) bool { return other == conn })
		maps.DeleteFunc(i.sockets.promised, func(_ uint64, to *channel.Conn) bool { return to == conn })
		maps.DeleteFunc(i.mainThreads, func(_ int, other *channel.Conn) bool { return other == conn })
		i.sockets.auditSoon()
	})
}

func (i *Instance) heard(conn *channel.Conn, m channel.Message) {
	switch {
	case i.group.member(i.key) == nil: // Its tree has gone.
	case m.Type == channel.Ready:
		i.found.SaidReady = true
	case m.Type == channel.Attached:
		if i.found.Node, i.found.Counts = m.Node, m.Counts; !slices.Contains(i.preloads, conn) {
			i.preloads = append(i.preloads, conn)
		}
		if m.Thread == 0 {
			i.mainThreads[m.PID] = conn
		}
		i.instruct(conn)
	default:
		i.sockets.heard(conn, m)
	}
}

// instruct tells preloads whether to serve or to drain, and how to count.
func (i *Instance) instruct(conns ...*channel.Conn) {
	m := channel.Message{Type: channel.Serve, Even: traffic.Rebalances(i.launch.Revision)}
	if !i.drainBy.IsZero() {
		m = traffic.DrainMessage(i.drainBy)
	} else if !i.serving {
		return
	}
	mode := i.mode
	if i.found.Snapshot.Aside {
		mode = requests.Leave
	}
	for _, conn := range conns {
		// One that has hung up is told again when it attaches.
		_, _ = conn.Send(channel.Message{Type: channel.Count, Trial: mode}), conn.Send(m)
	}
}
