package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"gpm/supervisor/internal/fds"
	"gpm/supervisor/internal/handoff"
	"gpm/supervisor/internal/proc"
)

// LauncherArg is the first argument with which the keeper runs this program; it must then call Launch.
const LauncherArg = "__launch"

// Launch is the stage between the keeper's fork and a program that needs bind
// handoff or LISTEN_PID. It takes the arguments after LauncherArg, and returns only if it fails.
func Launch(args []string) error {
	if len(args) < 3 {
		return errors.New("only the keeper runs the launcher")
	}
	path, env := args[1], os.Environ()
	if link, err := strconv.Atoi(args[0]); err != nil {
		env = append(env, "LISTEN_PID="+strconv.Itoa(os.Getpid()))
	} else if err := handoff.Install(link); err != nil {
		return err
	}
	return fmt.Errorf("cannot run %s: %w", path, syscall.Exec(path, args[2:], env))
}

func (k *keeper) spawn(request *message) (*held, error) {
	command := request.Command
	files := append([]int{0}, request.Files[request.Held:]...)
	command.Path = cmp.Or(command.Path, self())
	launch := func(how string) {
		command.Path, command.Args = self(), slices.Concat([]string{os.Args[0], LauncherArg, how, command.Path}, command.Args)
	}
	var launcher *link
	if command.Activated {
		launch("activated")
	} else if command.Handoff {
		ends, err := fds.Pair()
		if err != nil {
			return nil, err
		}
		defer fds.Close(ends[1])
		if launcher, err = newLink(ends[0]); err != nil {
			return nil, err
		}
		launch(strconv.Itoa(len(files)))
		files = append(files, ends[1])
	}

	root, err := fork(command, files)
	if err != nil {
		if launcher != nil {
			launcher.conn.Close()
		}
		return nil, err
	}
	entry := &held{Entry: Entry{
		Key: request.Key, Record: request.Record, Files: request.Files[:request.Held], Root: root, Started: time.Now(),
	}}
	request.Files = request.Files[request.Held:]
	k.entries[entry.Key], k.children[root.PID] = entry, entry
	if launcher != nil {
		go k.reportCalls(entry, launcher)
	}
	return entry, nil
}

func fork(command *Command, files []int) (root proc.Root, err error) {
	attributes := &syscall.ProcAttr{Dir: command.Dir, Env: command.Env, Sys: &syscall.SysProcAttr{Setsid: true}}
	for _, fd := range files {
		attributes.Files = append(attributes.Files, uintptr(fd))
	}
	var pid int
	tag := proc.Tagged(func() { pid, err = syscall.ForkExec(command.Path, command.Args, attributes) })
	return proc.Root{PID: pid, Tag: tag}, err
}

// reportCalls runs in the keeper for two reasons: under Yama only an ancestor may
// read the caller's memory, and a call that a dying daemon had taken would never end.
func (k *keeper) reportCalls(entry *held, launcher *link) {
	_, files, _ := fds.Receive(launcher.conn, make([]byte, 1))
	launcher.conn.Close()
	if len(files) == 0 {
		return // The launcher has said why on its standard error.
	}
	listener := handoff.NewListener(files[0])

	k.mu.Lock()
	entry.listener, entry.calls = listener, map[uint64]*handoff.Call{}
	forgotten := k.entries[entry.Key] != entry
	k.mu.Unlock()
	if forgotten {
		listener.Close()
		return
	}
	listener.Serve(func(call *handoff.Call) {
		k.mu.Lock()
		defer k.mu.Unlock()
		entry.calls[call.ID] = call
		k.tell(&message{Op: opCall, Entry: Entry{Key: entry.Key}, Call: call})
	})
}
