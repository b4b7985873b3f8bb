package keeper

import (
	"time"

	"gpm/supervisor/internal/sockets/fds"
	"gpm/supervisor/internal/sockets/handoff"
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
	served := make(chan struct{})
	entry.served = served
	k.receiving.Go(func() {
		defer close(served)
		entry.listener.Serve(func(call *handoff.Call) {
			k.mu.Lock()
			defer k.mu.Unlock()
			entry.calls[call.ID] = call
			k.tell(&message{Op: opCall, Entry: Entry{Key: entry.Key}, Call: call})
		})
	})
}

// passCalls lets the calls of a forgotten entry go through, until the last process under its filter has gone.
// A script may outlast its instance, and its bind() and connect() would fail once the listener had closed.
func passCalls(entry *held, served <-chan struct{}) {
	pass := func(call *handoff.Call) { entry.listener.Answer(call, handoff.Answer{Last: true}, -1) }
	entry.listener.Pause(true)
	if served != nil {
		<-served
	}
	for _, call := range entry.calls {
		pass(call)
	}
	entry.listener.Pause(false)
	entry.listener.Serve(pass)
	entry.listener.Close()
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
