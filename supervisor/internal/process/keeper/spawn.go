package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"gpm/supervisor/internal/process/confine"
	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/sockets/fds"
	"gpm/supervisor/internal/sockets/handoff"
)

// LauncherArg is the first argument with which the keeper runs this program; it must then call Launch.
const LauncherArg = "__launch"

// How the launcher is to run a program. For bind handoff it is the link's descriptor, perhaps with withConnects.
const activated, withConnects = "activated", "+connects"

// rewatching has the launcher run no program, but call handoff.Rewatch.
const rewatching = "rewatch"

// confined has the launcher call confine.Run.
const confined = "confined"

func newListener(fd int, connects bool) *handoff.Listener {
	return handoff.NewListener(fd, handoff.Stage{os.Args[0], LauncherArg, rewatching}, connects)
}

// Launch is the stage between the keeper's fork and a program that needs bind
// handoff, LISTEN_PID or limits. It takes the arguments after LauncherArg, and returns only if it fails.
func Launch(args []string) error {
	switch {
	case len(args) > 0 && args[0] == rewatching:
		return handoff.Rewatch(args[1:])
	case len(args) > 0 && args[0] == confined:
		return confine.Run(args[1:])
	case len(args) == 2 && args[0] == sinking:
		return sink(args[1])
	case len(args) < 3:
		return errors.New("only the keeper runs the launcher")
	}
	path, env := args[1], os.Environ()
	how, connects := strings.CutSuffix(args[0], withConnects)
	if link, err := strconv.Atoi(how); err != nil {
		env = append(env, "LISTEN_PID="+strconv.Itoa(os.Getpid()))
	} else if err := handoff.Install(link, connects); err != nil {
		return err
	}
	return fmt.Errorf("cannot run %s: %w", path, syscall.Exec(path, args[2:], env))
}

func (k *keeper) spawn(request *message) (*held, error) {
	command := request.Command
	files := slices.Clone(request.Files[request.Held:])
	if !command.HasInput {
		files = slices.Insert(files, 0, 0)
	}
	command.Path = cmp.Or(command.Path, self())
	launch := func(how string) {
		command.Args = slices.Concat([]string{os.Args[0], LauncherArg, how, command.Path}, command.Args)
		command.Path = self()
	}
	var launcher *link
	if command.Activated {
		launch(activated)
	} else if command.Handoff {
		ends, err := fds.Pair()
		if err != nil {
			return nil, err
		}
		defer fds.Close(ends[1])
		if launcher, err = newLink(ends[0]); err != nil {
			return nil, err
		}
		how := strconv.Itoa(len(files))
		if command.ReportConnects {
			how += withConnects
		}
		launch(how)
		files = append(files, ends[1])
	}

	root, err := start(command, files)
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
		k.launching.Go(func() { k.awaitListener(entry, launcher, command.ReportConnects) })
	}
	k.enter(entry.Key, root)
	return entry, nil
}

// enter lets a process run without its line, as a full disk must not keep an app down.
func (k *keeper) enter(key string, root proc.Root) {
	if err := enterInLedger(".", key, root); err != nil {
		log.Printf("keeper: %v", err)
	}
}

// start goes through a stage only where a fork cannot set the limits.
func start(command *Command, files []int) (proc.Root, error) {
	if !command.Limits.NeedStage() {
		if root, err := fork(command, files); err == nil || command.Limits.Cgroup == "" {
			return root, err
		}
	}
	stage := confine.Stage{Limits: command.Limits, Path: command.Path, Dir: command.Dir, User: command.User}
	args, env := stage.Encode(command.Args, command.Env)
	args = append([]string{os.Args[0], LauncherArg, confined}, args...)
	return fork(&Command{Path: self(), Args: args, Env: env, Expendable: command.Expendable}, files)
}

func fork(command *Command, files []int) (root proc.Root, err error) {
	attributes := &syscall.ProcAttr{Dir: command.Dir, Sys: &syscall.SysProcAttr{Setsid: true, Credential: command.User}}
	for _, fd := range files {
		attributes.Files = append(attributes.Files, uintptr(fd))
	}
	if cgroup := command.Limits.Cgroup; cgroup != "" {
		done, err := confine.Into(cgroup, attributes.Sys)
		if err != nil {
			return root, err
		}
		defer done()
	}
	if command.Expendable {
		defer confine.Expendable()()
	}
	var pid int
	tag := proc.Tagged(func(variables ...string) {
		attributes.Env = slices.Concat(command.Env, variables)
		pid, err = syscall.ForkExec(command.Path, command.Args, attributes)
	})
	return proc.Root{PID: pid, Tag: tag}, err
}
