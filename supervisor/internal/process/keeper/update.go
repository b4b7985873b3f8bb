package keeper

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gpm/supervisor/internal/sockets/fds"
	"gpm/supervisor/internal/sockets/handoff"
)

// An update has three steps. The daemon names a binary, and exits. The keeper starts the next daemon
// from that binary; if it ends before it has read all that the keeper holds, the one after is the keeper's own
// again. If it has read it all, the keeper executes the binary itself, and so stays the parent of everything.

// Protocol is the version of the link's messages and of the handover.
// A binary must speak that of the keeper which it succeeds.
const Protocol = 1

// longestTrial is how long a daemon from another binary may take to read what the keeper holds.
const longestTrial = 10 * time.Second

// handover is all that a keeper knows.
type handover struct {
	Entries   []handed `json:"Entries"`
	Link      int      `json:"Link"`
	DaemonPID int      `json:"DaemonPID"`
	Seq       uint64   `json:"Seq"` // of the request that its successor must answer
	Stopping  bool     `json:"Stopping"`
}

type handed struct {
	Entry
	Record   []byte                   `json:"Record"`
	Files    []int                    `json:"Files"`
	Listener int                      `json:"Listener,omitempty"`
	Calls    map[uint64]*handoff.Call `json:"Calls,omitempty"`
}

// becomeCandidate returns only if it fails.
func (k *keeper) becomeCandidate(request *message) error {
	k.pauseCalls()
	k.mu.Lock()
	defer k.mu.Unlock()
	defer k.resumeCalls()

	link, err := k.daemon.dup()
	if err != nil {
		return err
	}
	defer fds.Close(link)
	h := handover{Link: link, DaemonPID: k.daemonPID, Seq: request.Seq, Stopping: k.stopping}
	for _, entry := range k.entries {
		item := handed{Entry: entry.Entry, Record: entry.Record, Files: entry.Files, Calls: entry.calls}
		if entry.listener != nil {
			item.Listener = entry.listener.FD()
		}
		h.Entries = append(h.Entries, item)
	}
	file, err := os.CreateTemp(".", ".handover")
	if err != nil {
		return err
	}
	defer file.Close()
	if err := errors.Join(os.Remove(file.Name()), json.NewEncoder(file).Encode(h)); err != nil {
		return err
	}

	kept := append(h.descriptors(), k.Control, k.Lock, int(file.Fd()))
	setInherited(kept, true)
	defer setInherited(kept, false)
	return syscall.Exec(k.candidate, []string{k.candidate, k.OwnArg, strconv.Itoa(int(file.Fd()))}, os.Environ())
}

func (h *handover) descriptors() []int {
	all := []int{h.Link}
	for _, entry := range h.Entries {
		if all = append(all, entry.Files...); entry.Listener != 0 {
			all = append(all, entry.Listener)
		}
	}
	return all
}

func setInherited(all []int, inherited bool) {
	flag := map[bool]int{false: unix.FD_CLOEXEC}[inherited]
	for _, fd := range all {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFD, flag) // It cannot fail for an open descriptor.
	}
}

// takeOver goes on where the keeper that executed this program was.
func (k *keeper) takeOver(descriptor string) error {
	fd, err := strconv.Atoi(descriptor)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), "handover")
	defer file.Close()
	var h handover
	if _, err = file.Seek(0, io.SeekStart); err == nil {
		err = json.NewDecoder(file).Decode(&h)
	}
	if err != nil {
		return fmt.Errorf("cannot read the handover: %w", err)
	}
	setInherited(h.descriptors(), false)

	k.mu.Lock()
	defer k.mu.Unlock()
	k.daemonPID, k.stopping = h.DaemonPID, h.Stopping
	for _, item := range h.Entries {
		entry := &held{Entry: item.Entry, calls: item.Calls}
		entry.Record, entry.Files, k.entries[entry.Key] = item.Record, item.Files, entry
		if entry.Root.PID != 0 && entry.Exit == nil {
			k.children[entry.Root.PID] = entry
		}
		if item.Listener != 0 {
			entry.listener = newListener(item.Listener, false)
		}
	}
	if k.daemon, err = newLink(h.Link); err != nil {
		return err
	}
	k.tell(&message{Op: opReply, Seq: h.Seq})
	k.resumeCalls()
	return nil
}
