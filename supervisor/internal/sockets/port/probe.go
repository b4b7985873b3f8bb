package port

import (
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/fds"
)

// nowhere is the Store of a group that ends with this process, and serves no client.
type nowhere struct{ Store }

func (nowhere) Put(string, []byte, ...int) error { return nil }
func (nowhere) Delete(string) error              { return nil }

// withGroup makes a group of a few sockets on a free loopback port.
func withGroup(try func(*group) error) error {
	if !canSteer {
		return errors.New("it needs Linux, so all instances share one socket; " +
			"use --proxy ADDRESS to balance an HTTP server")
	}
	// A socket that is bound and does not listen keeps the port for the group.
	claim, err := bind(addr.Address{TCP: netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), 0)}, false)
	if err != nil {
		return fmt.Errorf("cannot bind to 127.0.0.1: %w; bring the loopback interface up", err)
	}
	defer fds.Close(claim)
	g := &group{set: &Set{store: nowhere{}}, address: addr.Address{TCP: endpoint(unix.Getsockname(claim))}}
	defer g.close()
	for _, as := range []role{catchAll, spare, spare, spare, spare} {
		if err := g.listen(as); err != nil {
			return fmt.Errorf("cannot share a port: %w; %s", err, withoutSteering)
		}
	}
	return try(g)
}

const withoutSteering = "run gpm on Linux itself, not in a sandbox such as gVisor, or use --exec-mode fork"

// ProbeSteering aims a connection at each socket of a group, and sees where it lands.
func ProbeSteering() error {
	return withGroup(func(g *group) error {
		for index := 1; index < len(g.sockets); index++ {
			reached, err := g.spareAt(index)
			if errors.Is(err, unix.ENETUNREACH) {
				return fmt.Errorf("cannot connect to %s: %w; bring the loopback interface up", g.address, err)
			} else if err == nil && reached != g.sockets[index] {
				err = errors.New("the kernel ignores the BPF program")
			}
			if err != nil {
				return fmt.Errorf("%w; %s", err, withoutSteering)
			}
		}
		return nil
	})
}

// ProbeSurvey opens a listener, and looks for it in the kernel's list.
func ProbeSurvey() error {
	return withGroup(func(g *group) error {
		all, err := listeners()
		if _, listed := all[g.catchAll().inode]; err == nil && !listed {
			err = errors.New("the kernel leaves sockets out of its list")
		}
		if err != nil {
			return withoutSurvey(err)
		}
		return nil
	})
}

// surveyable is set once the kernel has listed its sockets. It will then always do so.
var surveyable atomic.Bool

// Unsurveyable returns an error if Linux refuses to list sockets.
func Unsurveyable() error {
	if !canSteer || surveyable.Load() {
		return nil
	}
	if _, err := listeners(); err != nil {
		return withoutSurvey(err)
	}
	surveyable.Store(true)
	return nil
}

func withoutSurvey(err error) error {
	return fmt.Errorf("%w, so each drain takes all its time, and a port that an app binds itself goes unseen; "+
		"run `modprobe tcp_diag`, and allow gpm AF_NETLINK sockets", err)
}
