package keeper

import (
	"cmp"
	"errors"
	"syscall"

	"gpm/supervisor/internal/sockets/fds"
)

func (k *keeper) reply(daemon *link, request *message) error {
	if request.Op != opInspect && request.Op != opBorrow {
		return daemon.send(k.handle(request))
	}
	reply := lookInto(request)
	defer fds.Close(reply.Files...)
	return daemon.send(reply)
}

// handle carries out one request, and owns the descriptors that came with it.
func (k *keeper) handle(request *message) *message {
	var err error
	if request.Op == opSettle && k.candidate != "" {
		err = k.becomeCandidate(request)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	defer func() { fds.Close(request.Files...) }()
	reply := &message{Op: opReply, Seq: request.Seq}
	entry := k.entries[request.Key]

	switch {
	case request.Op == opSettle:
	case request.Op == opUpdate:
		k.successor = request.Text
	case request.Op == opAccept:
		reply.Files, err = k.accept(request)
	case request.lostFiles:
		err = syscall.EMFILE
	case request.Op == opQuit:
		k.quitting = true
	case request.Op == opSpawn:
		if entry, err = k.spawn(request); err == nil {
			reply.Root, reply.Started = entry.Root, entry.Started
		}
	case request.Op == opPut && entry == nil:
		k.entries[request.Key] = &held{Entry: request.Entry}
		request.Files = nil
	case entry == nil:
		err = syscall.ENOENT
	case request.Op == opPut:
		entry.Record = request.Record
	case request.Op == opSignal && entry.Exit == nil && entry.Root.PID != 0:
		err = syscall.Kill(entry.Root.PID, request.Signal) // Not reaped, so the pid is still its own.
	case request.Op == opSignal:
		err = syscall.ESRCH
	case request.Op == opAnswer:
		entry.answer(request)
	case request.Op == opDelete:
		k.forget(entry)
	default:
		err = syscall.ENOSYS
	}
	if err != nil {
		reply.Errno = errnoOf(err)
	}
	return reply
}

func errnoOf(err error) syscall.Errno {
	errno, _ := errors.AsType[syscall.Errno](err)
	return cmp.Or(errno, syscall.EIO)
}

// accept takes a connection out of the kernel's queue and stores it in one step, so that no daemon's death resets it.
func (k *keeper) accept(request *message) ([]int, error) {
	listener := k.entries[request.Text]
	if listener == nil || len(listener.Files) == 0 {
		return nil, syscall.ENOENT
	}
	conn, err := fds.Accept(listener.Files[0])
	if err != nil {
		return nil, err
	}
	k.entries[request.Key] = &held{Entry: Entry{Key: request.Key, Record: request.Record, Files: []int{conn}}}
	return []int{conn}, nil
}

func (h *held) answer(request *message) {
	call := h.calls[request.Call.ID]
	if call == nil {
		return
	}
	delete(h.calls, call.ID)
	socket := -1
	if len(request.Files) > 0 {
		socket = request.Files[0]
	}
	h.listener.Answer(call, request.Answer, socket)
}

func (k *keeper) forget(entry *held) {
	delete(k.entries, entry.Key)
	fds.Close(entry.Files...)
	// Its pid may be a later child's.
	if entry.Root.PID != 0 && (k.children[entry.Root.PID] == nil || entry.Exit == nil) {
		StrikeFromLedger(".", entry.Root.PID)
	}
	if entry.listener != nil {
		go passCalls(entry, entry.served)
	}
}
