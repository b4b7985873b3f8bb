// Package confine puts a process under its limits before the first instruction of its program.
package confine

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// Limits are the limits of one process, which its descendants inherit. A zero field sets no limit.
type Limits struct {
	Cgroup string `json:"Cgroup,omitempty"` // its folder
	// Throttled is set if the cgroup may stall a process, and with it a parent that waits for the exec.
	Throttled bool `json:"Throttled,omitempty"`
	Nice      int  `json:"Nice,omitempty"`
	OpenFiles int  `json:"OpenFiles,omitempty"`
}

// NeedStage reports whether the limits need the exec stage, as a fork into the cgroup is not enough.
func (l Limits) NeedStage() bool { return l.Throttled || l.Nice != 0 || l.OpenFiles != 0 }

// Stage is gpm, run between a fork and the program. It begins as the keeper's user,
// who may have the right to limits that the program's user has not.
type Stage struct {
	Limits
	Path, Dir string
	User      *syscall.Credential
}

// The program's variables are masked until the exec, as the stage may run as root and the loader obeys some.
const mask = "_"

// Encode returns the arguments for Run, and the variables to run it with.
func (s Stage) Encode(args, env []string) (stageArgs, stageEnv []string) {
	for _, variable := range env {
		stageEnv = append(stageEnv, mask+variable)
	}
	text, _ := json.Marshal(s) // It is plain data.
	return slices.Concat([]string{string(text)}, args), stageEnv
}

// Run is the stage. It returns only if it fails.
func Run(args []string) error {
	var s Stage
	if len(args) < 2 || json.Unmarshal([]byte(args[0]), &s) != nil {
		return errors.New("only the keeper runs the exec stage")
	}
	runtime.LockOSThread() // Linux has a nice value for each thread, and exec keeps this thread alone.
	env := os.Environ()
	for i := range env {
		env[i] = strings.TrimPrefix(env[i], mask)
	}
	if err := s.apply(); err != nil {
		return err
	}
	if err := become(s.User); err != nil {
		return fmt.Errorf("cannot become user %d: %w", s.User.Uid, err)
	}
	err := os.Chdir(s.Dir)
	if err == nil {
		err = syscall.Exec(s.Path, args[1:], env)
	}
	return fmt.Errorf("cannot run %s: %w%s", s.Path, err, Remedy(err, s.Dir, s.User))
}

// apply sets the limits. It skips a limit to which gpm has lost the right, as after a reboot. [Check] reports that.
func (l Limits) apply() error {
	if l.Cgroup != "" {
		if err := os.WriteFile(l.Cgroup+"/cgroup.procs", []byte("0"), 0); err != nil {
			return fmt.Errorf("cannot enter its cgroup: %w", err)
		}
	}
	if l.Nice != 0 {
		goOnWithout("nice", setNice(l.Nice))
	}
	// The hard limit is set too, as Node, Go and Java raise the soft limit to the hard limit.
	if count := uint64(l.OpenFiles); count != 0 {
		if err := setOpenFiles(syscall.Rlimit{Cur: count, Max: count}); err != nil {
			goOnWithout("max_open_files", err)
			most := ownOpenFiles().Max
			return setOpenFiles(syscall.Rlimit{Cur: most, Max: most})
		}
	}
	return nil
}

func goOnWithout(key string, err error) {
	if err != nil {
		fmt.Fprintf(os.Stderr, "gpm: %s is not applied: %v\n", key, err)
	}
}

// Remedy is "; " and what to do about a failure to run a program in a folder, if anything is known.
func Remedy(err error, dir string, user *syscall.Credential) string {
	switch {
	case errors.Is(err, syscall.ENOEXEC):
		return "; give it a #! line, or name an interpreter"
	case errors.Is(err, syscall.ENOENT):
		return "; it, its loader or the folder " + dir + " is gone"
	case errors.Is(err, syscall.EACCES) && user != nil:
		return "; its user must be allowed to run it, and to enter " + dir
	case errors.Is(err, syscall.EMFILE):
		return "; raise the limit on open files (ulimit -Hn), then run `gpm kill` and start again"
	}
	return ""
}

func become(user *syscall.Credential) error {
	if user == nil {
		return nil
	}
	var groups []int
	for _, group := range user.Groups {
		groups = append(groups, int(group))
	}
	if !user.NoSetGroups {
		if err := syscall.Setgroups(groups); err != nil {
			return err
		}
	}
	if err := syscall.Setgid(int(user.Gid)); err != nil {
		return err
	}
	return syscall.Setuid(int(user.Uid))
}
