// Package port owns the ports of one app, and decides which instance gets each new connection.
//
// A TCP address is a group of SO_REUSEPORT sockets, one leased to each process,
// with a BPF program that picks among those whose owners serve. A Unix socket,
// UDP, and TCP where there is no such program, is one socket that all owners share.
//
// No connection is left behind: one that lands on a socket without an owner is
// accepted here and passed to an instance that serves.
package port

import (
	"encoding/json"
	"fmt"
	"iter"
	"log"
	"slices"
	"sync"
	"syscall"
	"time"

	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/fds"
)

// Store holds sockets and their records beyond the life of this process.
type Store interface {
	Put(key string, record []byte, files ...int) error
	Accept(listener, key string, record []byte) (int, error)
	Delete(key string) error
}

// Taker is an owner that can be handed a connection. Its methods wait for its answer.
type Taker interface {
	Take(listener uint64, conn int) error
	Ping() error
}

// Plan says who should get new connections.
type Plan struct {
	// Serving has an owner for each instance, or "" where none serves.
	Serving []string
	// Canary lists the owners that get Percent of the new connections, wherever one of them listens.
	Canary  []string
	Percent int
	// Reloading keeps ports open however long nobody serves them.
	Reloading bool
	// Stopped means that no instance is to come.
	Stopped bool
	// Sticky keeps each client address on one instance.
	Sticky bool
	// Knock is set while the app sleeps. It is called when a client comes, and must not wait.
	Knock func(reason string)
	// Held lists the addresses that are to be open meanwhile.
	Held []addr.Address
}

func (p *Plan) equals(other *Plan) bool {
	return slices.Equal(p.Serving, other.Serving) && slices.Equal(p.Canary, other.Canary) &&
		p.Percent == other.Percent &&
		(p.Knock == nil) == (other.Knock == nil) && slices.Equal(p.Held, other.Held) &&
		p.Reloading == other.Reloading && p.Stopped == other.Stopped && p.Sticky == other.Sticky
}

// settled reports that every instance serves, so a port that none uses is not needed.
func (p *Plan) settled() bool { return !p.Reloading && !slices.Contains(p.Serving, "") }

// Lease is a socket that an owner holds.
type Lease struct {
	Address   addr.Address
	Inode     uint64
	PID       int
	Listening bool
	Takes     bool // its owner can be handed a connection, and told to drain
	Shared    bool // with every other owner, so gpm cannot steer it
	Alone     bool // no other is leased on its address; only Set.Lease says so
}

// Set is the ports of one app. It is safe for concurrent use.
type Set struct {
	// Lost hears of a Unix socket that no client can reach. It must not wait.
	Lost func(error)

	store  Store
	prefix string
	stuck  func(owner string)

	mu           sync.Mutex
	groups       []*group
	strays       []*socket // connections that an earlier set was passing on
	relays       map[*relay]bool
	toldOfRelays time.Time // when it was last logged that they are too few
	plan         Plan
	planned      bool
	knocked      bool      // under this plan
	downSince    time.Time // zero while an instance serves or a reload runs
	watcher      *watcher  // nil while there is no group
}

// NewSet returns an empty set, whose keys in store begin with prefix. It calls
// stuck, which must not wait, when an owner seems to have stopped accepting.
func NewSet(store Store, prefix string, stuck func(owner string)) *Set {
	return &Set{store: store, prefix: prefix, stuck: stuck, relays: map[*relay]bool{}}
}

// Adopt takes over a socket that an earlier set stored. Steer must follow.
func (s *Set) Adopt(key string, data []byte, fd int) error {
	adopted := &socket{key: key, fd: fd, inode: inodeOf(fd), adopted: time.Now()}
	if err := json.Unmarshal(data, &adopted.record); err != nil {
		return fmt.Errorf("cannot read the record of socket %s: %w", key, err)
	}
	if adopted.Role == inHand || adopted.Role == parked || adopted.Role == relayed {
		s.strays = append(s.strays, adopted)
		return nil
	}
	g := s.find(adopted.Address)
	if g == nil {
		g = &group{set: s, address: adopted.Address, served: true, mayBeMuted: true}
		s.groups = append(s.groups, g)
	}
	adopted.handshakes.restart()
	if adopted.Role == catchAll {
		g.sockets, g.user = slices.Insert(g.sockets, 0, adopted), adopted.User
	} else {
		g.sockets = append(g.sockets, adopted)
	}
	return nil
}

// Lease gives owner a fresh socket on address, and returns a descriptor that the
// caller must close. An error wraps the errno that bind() would have given.
// A Unix socket's file is made with the rights of user.
func (s *Set) Lease(owner string, pid int, address addr.Address, user *syscall.Credential) (Lease, int, error) {
	defer s.change()()
	g := s.find(address)
	var err error
	if g == nil {
		g, err = s.open(address, user)
	}
	var given *socket
	if err == nil {
		given, err = g.lease(record{Address: address, Role: leased, Owner: owner, PID: pid})
	}
	if err != nil {
		return Lease{}, -1, fmt.Errorf("cannot listen on %s: %w", address, err)
	}
	fd, err := fds.Dup(given.fd)
	lease := g.describe(given)
	lease.Alone = g.count(leased) == 1
	return lease, fd, err
}

// Copy returns another descriptor for a lease, which the caller must close.
func (s *Set) Copy(owner string, inode uint64) (Lease, int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for g, held := range s.leasesOf(owner) {
		if held.inode == inode {
			fd, err := fds.Dup(held.fd)
			return g.describe(held), fd, err
		}
	}
	return Lease{}, -1, syscall.EBADF
}

// Listening notes that the owner accepts on a lease. A taker, if any, stands for the owner.
func (s *Set) Listening(owner string, inode uint64, taker Taker) {
	defer s.change()()
	for g, held := range s.leasesOf(owner) {
		if held.inode != inode {
			continue
		}
		if taker != nil {
			held.taker = taker
		}
		if !held.Listening {
			held.Listening, held.Takes = true, taker != nil
			report(g.save(held))
		}
	}
}

// Release ends those of the owner's leases that ended reports, which it must no longer hold.
func (s *Set) Release(owner string, ended func(Lease) bool) {
	defer s.change()()
	for g, held := range s.leasesOf(owner) {
		if ended(g.describe(held)) {
			g.release(held)
		}
	}
}

// Leases lists the sockets of each owner.
func (s *Set) Leases() map[string][]Lease {
	s.mu.Lock()
	defer s.mu.Unlock()
	leases := map[string][]Lease{}
	for _, g := range s.groups {
		for held := range g.all(leased) {
			leases[held.Owner] = append(leases[held.Owner], g.describe(held))
		}
	}
	return leases
}

// Addresses lists those that the set holds.
func (s *Set) Addresses() (addresses []addr.Address) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.groups {
		addresses = append(addresses, g.address)
	}
	return addresses
}

// LeasesOf lists the sockets of one owner.
func (s *Set) LeasesOf(owner string) (leases []Lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for g, held := range s.leasesOf(owner) {
		leases = append(leases, g.describe(held))
	}
	return leases
}

// Steer applies a plan. New connections follow it by the time it returns.
func (s *Set) Steer(plan Plan) {
	s.mu.Lock()
	same := s.planned && s.plan.equals(&plan)
	if s.mu.Unlock(); same {
		return
	}
	defer s.change()()
	s.plan, s.planned, s.knocked = plan, true, false
	s.resumeRelays()
	s.resumePassing()
	anyServes := len(plan.Canary) > 0 ||
		slices.ContainsFunc(plan.Serving, func(owner string) bool { return owner != "" })
	if plan.Reloading || plan.Stopped || anyServes {
		s.downSince = time.Time{}
	} else if s.downSince.IsZero() {
		s.downSince = time.Now()
	}
	s.hold()
}

// CloseUnused closes each port that nobody holds. They are free when it returns.
func (s *Set) CloseUnused() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range slices.Clone(s.groups) {
		if g.count(leased) == 0 {
			g.close()
		}
	}
	// The kernel keeps a socket bound while a poll() has it.
	if w := s.watcher; w != nil {
		w.wake()
		for looks := w.looks; w.looks == looks; {
			w.looked.Wait()
		}
	}
}

// change locks the set. What it returns steers, has the watcher look, and unlocks.
func (s *Set) change() func() {
	s.mu.Lock()
	return func() {
		defer s.mu.Unlock()
		if !s.planned { // An adopted group goes on as the kernel has it.
			return
		}
		for _, g := range s.groups {
			g.steer(time.Now())
		}
		s.watch()
	}
}

func (s *Set) find(address addr.Address) *group {
	for _, g := range s.groups {
		if g.address == address {
			return g
		}
	}
	return nil
}

func (s *Set) leasesOf(owners ...string) iter.Seq2[*group, *socket] {
	return func(yield func(*group, *socket) bool) {
		for _, g := range s.groups {
			var owned []*socket // apart from the group, which the caller may change
			for held := range g.all(leased) {
				if slices.Contains(owners, held.Owner) {
					owned = append(owned, held)
				}
			}
			for _, held := range owned {
				if !yield(g, held) {
					return
				}
			}
		}
	}
}

// report logs a failure that has no caller to go to.
func report(err error) {
	if err != nil {
		log.Printf("ports: %v", err)
	}
}
