package instance

import (
	"slices"
	"sync"

	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor/internal/channel/hub"
	"gpm/supervisor/internal/channel/requests"
	"gpm/supervisor/internal/process/child"
	"gpm/supervisor/internal/process/rundir"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/port"
	"gpm/supervisor/internal/traffic"
)

// Shared is the state that the instances of all apps have in common. The zero value is ready for use.
type Shared struct {
	private   port.Private
	listeners listenerWatch
	written   written
}

// Needs is what an app gives to NewGroup.
type Needs struct {
	Shared     *Shared
	Spawner    *child.Spawner
	Dir        *rundir.Dir
	Logs       *logs.Store
	Publish    func(ipc.Event)
	Ports      *port.Set
	Hub        *hub.Hub
	Config     *rundir.Config
	Balancer   traffic.Balancer
	Rebalancer *traffic.Rebalancer
	Requests   *requests.Meter
}

// NewGroup returns a group that has no instance yet.
func NewGroup(needs Needs) *Group { return &Group{needs: needs} }

// Group makes and lists the instances of one app. It is safe for concurrent use.
type Group struct {
	needs Needs

	members   sync.Map   // by key, from the spawn until the whole tree has gone
	leasing   sync.Mutex // spans the check that a port may be shared, and its lease
	lastSpawn spawnTurn
}

// spawnTurn is a spawn that has been asked for.
type spawnTurn struct {
	revision *revision.Revision
	ended    chan struct{}
}

// Stalled is for an owner that seems to have stopped accepting. It does not wait.
func (g *Group) Stalled(owner string) {
	if i := g.member(owner); i != nil {
		i.actor.Post(i.sockets.auditSoon)
	}
}

func (g *Group) member(key string) *Instance {
	found, _ := g.members.Load(key)
	i, _ := found.(*Instance)
	return i
}

// runsAs reports whether any of the app's processes belongs to a user.
func (g *Group) runsAs(user *revision.Account) bool {
	for _, found := range g.members.Range {
		i, _ := found.(*Instance)
		if account := i.launch.Revision.Account; account != nil && account.Uid == user.Uid {
			return true
		}
	}
	return false
}

// heldBesides reports whether the process of another instance has a socket on an address.
func (g *Group) heldBesides(id int, address addr.Address) bool {
	for owner, leases := range g.needs.Ports.Leases() {
		if other := g.member(owner); other != nil && other.launch.ID != id && holds(leases, address) {
			return true
		}
	}
	return false
}

func holds(leases []port.Lease, address addr.Address) bool {
	return slices.ContainsFunc(leases, func(lease port.Lease) bool { return lease.Address == address })
}

// Freeze stops every instance's goroutine for good.
func (g *Group) Freeze() {
	for _, found := range g.members.Range {
		if i, is := found.(*Instance); is {
			i.actor.Freeze()
		}
	}
}
