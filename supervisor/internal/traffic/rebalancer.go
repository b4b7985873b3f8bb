package traffic

import (
	"maps"
	"slices"
	"sync"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/revision"
)

// rebalancePause lets the clients that were shed come back, and be counted, before more are shed.
const rebalancePause = 200 * time.Millisecond

// Rebalancer evens out keep-alive connections: a Node instance with more than its share is told to shed some.
// It acts only when a count changes. It is safe for concurrent use.
type Rebalancer struct {
	mu      sync.Mutex
	owners  []string // the keys of the processes that get new connections
	loads   map[*channel.Conn]*load
	pending bool
}

type load struct {
	owner     string
	has, shed int
}

// Rebalances reports whether the preloads of a revision should send their counts.
func Rebalances(r *revision.Revision) bool {
	return r.Spec.Clustered() && r.Spec.Balance == ipc.Adaptive && r.Observer() == revision.ByPreload
}

func (b *Rebalancer) among(owners []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.owners = owners
}

// Note takes the number of keep-alive connections that one of an owner's processes has.
func (b *Rebalancer) Note(owner string, conn *channel.Conn, count int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.loads == nil {
		b.loads = map[*channel.Conn]*load{}
	}
	if b.loads[conn] == nil {
		b.loads[conn] = &load{owner: owner}
	}
	b.loads[conn].has = count
	if !b.pending && len(b.loads) > 1 {
		b.pending = true
		time.AfterFunc(rebalancePause, b.rebalance)
	}
}

// Forget drops the count of a process whose channel has closed.
func (b *Rebalancer) Forget(conn *channel.Conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.loads, conn)
}

func (b *Rebalancer) rebalance() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pending = false
	serving := maps.Clone(b.loads)
	maps.DeleteFunc(serving, func(_ *channel.Conn, l *load) bool { return !slices.Contains(b.owners, l.owner) })
	total := 0
	for _, l := range serving {
		total += l.has
	}
	for conn, l := range serving {
		fair := (total + len(serving) - 1) / len(serving)
		excess := l.has - fair
		if excess <= fair/8 { // A reconnection costs its client a handshake, so a small excess stays.
			excess = 0
		}
		if excess > 0 || l.shed > 0 {
			l.shed = excess
			// A process that has hung up is forgotten soon.
			_ = conn.Send(channel.Message{Type: channel.Shed, Count: excess})
		}
	}
}
