package cgroup

import (
	"errors"
	"fmt"
	"hash/crc32"
	"log"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"gpm/ipc"
)

// Tree is the cgroups of one home's instances. Each is named after its key, so a new daemon finds it again.
type Tree struct {
	place      place
	delegation func() delegation
	prefix     string // Several homes may share a place.

	mu      sync.Mutex
	settled bool
	logOnce sync.Once
}

// Open returns the tree of a home. It makes and changes no cgroup.
func Open(home string) *Tree {
	prefix := fmt.Sprintf("gpm-%08x-", crc32.ChecksumIEEE([]byte(home)))
	return &Tree{place: ownPlace(), delegation: ownDelegation, prefix: prefix}
}

func (t *Tree) named(key string) Group {
	return Group(path.Join(t.place.dir(), t.prefix+strings.ReplaceAll(key, "/", "-")))
}

// Create makes the cgroup for an instance. In gpm's own unit, every instance gets a cgroup.
// Elsewhere other programs may share the place, so only an instance with a limit gets one.
// If gpm may make no cgroup, Create returns none, and [Caveats] says why.
func (t *Tree) Create(key string, spec *ipc.Spec) (Group, error) {
	if !hasLimits(spec) && spec.Nice == 0 && !t.place.isOwnUnit() {
		return "", nil
	}
	group, err := t.create(key, spec)
	if err != nil { // systemd takes the controllers back when a unit's file has gone.
		t.unsettle()
		group, err = t.create(key, spec)
	}
	switch {
	case err == nil:
		return group, nil
	case hasLimits(spec):
		return "", fmt.Errorf("cannot set its limits: %w; to run it without, remove max_memory and max_cpu", err)
	}
	t.logOnce.Do(func() { log.Printf("daemon: an instance runs without a cgroup: %v", err) })
	return "", nil
}

func (t *Tree) create(key string, spec *ipc.Spec) (Group, error) {
	d, group := t.delegation(), t.named(key)
	if d.lack != nil {
		return "", nil
	}
	if err := t.settle(d); err != nil {
		return "", err
	}
	return group, group.create(d.settings(spec, exists(t.place.dir()+"/memory.swap.max")))
}

func (t *Tree) unsettle() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.settled = false
	forgetDelegation()
}

// setting is a file of a cgroup, and its text.
type setting [2]string

func (d delegation) settings(spec *ipc.Spec, countsSwap bool) (all []setting) {
	const period = 100_000 // microseconds
	if spec.MaxMemory > 0 && d.has("memory") {
		all = append(all, setting{"memory.max", fmt.Sprint(uint64(spec.MaxMemory))}, setting{"memory.oom.group", "1"})
		if countsSwap {
			all = append(all, setting{"memory.swap.max", "0"})
		}
	}
	if spec.MaxCPU > 0 && d.has("cpu") {
		all = append(all, setting{"cpu.max", fmt.Sprintf("%.0f %d", float64(spec.MaxCPU)*period, period)})
	}
	if spec.Nice != 0 && d.has("cpu") { // A process's own nice value counts only among those of its cgroup.
		all = append(all, setting{"cpu.weight.nice", strconv.Itoa(int(spec.Nice))})
	}
	return all
}

// settle moves every process of the place into the leaf, and gives the place's children their controllers.
func (t *Tree) settle(d delegation) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.settled {
		return nil
	}
	top, leaf := Group(t.place.dir()), Group(path.Join(t.place.dir(), leafName))
	if err := os.Mkdir(string(leaf), 0o755); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	var wanted []string
	for _, controller := range []string{"cpu", "memory"} {
		if d.has(controller) {
			wanted = append(wanted, "+"+controller)
		}
	}
	for range 10 { // A process may fork before it has moved.
		for _, pid := range top.own() {
			if err := leaf.write("cgroup.procs", strconv.Itoa(pid)); err != nil && !errors.Is(err, syscall.ESRCH) {
				return err
			}
		}
		if err = top.write("cgroup.subtree_control", strings.Join(wanted, " ")); !errors.Is(err, syscall.EBUSY) {
			break
		}
	}
	t.settled = err == nil
	return err
}

// Find returns the cgroup that an earlier daemon has made for a key, if it has.
func (t *Tree) Find(key string) Group {
	if t.place.settled && exists(string(t.named(key))) {
		return t.named(key)
	}
	return ""
}

// Sweep removes the empty cgroups that belong to none of the keys, and returns the cgroups with processes,
// which a killed keeper has left. No call of Create may overlap it.
func (t *Tree) Sweep(keys []string) (inhabited []Group) {
	if !t.place.settled {
		return nil
	}
	kept := map[Group]bool{}
	for _, key := range keys {
		kept[t.named(key)] = true
	}
	return slices.DeleteFunc(Group(t.place.dir()).children(), func(g Group) bool {
		return kept[g] || !strings.HasPrefix(path.Base(string(g)), t.prefix) || g.remove() == nil
	})
}
