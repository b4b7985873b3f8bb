package keeper

import (
	"time"

	"gpm/supervisor/internal/fds"
	"gpm/supervisor/internal/handoff"
)

// awaitListener takes the descriptor with which a launcher's calls are received.
func (k *keeper) awaitListener(entry *held, launcher *link, connects bool) {
	_ = launcher.conn.SetReadDeadline(time.Now().Add(time.Minute)) // An update waits for this.
	_, files, _ := fds.Receive(launcher.conn, make([]byte, 1))
	launcher.conn.Close()
	if len(files) == 0 {
		return // The launcher has said why on its standard error.
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if listener := newListener(files[0], connects); k.entries[entry.Key] != entry {
		listener.Close()
	} else {
		entry.listener = listener
		k.reportCalls(entry)
	}
}

// reportCalls runs in the keeper for two reasons: under Yama only an ancestor may
// read the caller's memory, and a call that a dying daemon had taken would never end.
func (k *keeper) reportCalls(entry *held) {
	if entry.calls == nil {
		entry.calls = map[uint64]*handoff.Call{}
	}
	entry.listener.Pause(false)
	k.receiving.Go(func() {
		entry.listener.Serve(func(call *handoff.Call) {
			k.mu.Lock()
			defer k.mu.Unlock()
			entry.calls[call.ID] = call
			k.tell(&message{Op: opCall, Entry: Entry{Key: entry.Key}, Call: call})
		})
	})
}

// pauseCalls returns when every call is either in an entry or still the kernel's. No spawn may come meanwhile.
func (k *keeper) pauseCalls() {
	k.launching.Wait()
	k.mu.Lock()
	for _, entry := range k.entries {
		if entry.listener != nil {
			entry.listener.Pause(true)
		}
	}
	k.mu.Unlock()
	k.receiving.Wait()
}

func (k *keeper) resumeCalls() {
	for _, entry := range k.entries {
		if entry.listener != nil {
			k.reportCalls(entry)
		}
	}
}
