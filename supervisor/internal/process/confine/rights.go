package confine

import (
	"fmt"
	"runtime"
	"sync"
	"syscall"

	"gpm/ipc"
)

// trying is held during a change of this process's own limits.
var trying sync.Mutex

// Check tries whether this process, and so its keeper, has the right to an app's limits. Its error is an *ipc.KeyError.
func Check(spec *ipc.Spec) error {
	if spec.Nice == 0 && spec.MaxOpenFiles == 0 {
		return nil
	}
	trying.Lock()
	defer trying.Unlock()
	if err := tryNice(int(spec.Nice)); err != nil {
		return &ipc.KeyError{Key: "nice", Err: err}
	}
	if err := tryOpenFiles(uint64(spec.MaxOpenFiles)); err != nil {
		return &ipc.KeyError{Key: "max_open_files", Err: err}
	}
	return nil
}

// tryNice tries only a lower value. A higher value needs no right, and could not be undone without one.
func tryNice(nice int) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	own := ownNice()
	if nice == 0 || nice >= own {
		return nil
	}
	if err := setNice(nice); err != nil {
		return err
	}
	return setNice(own)
}

func setNice(nice int) error {
	if err := syscall.Setpriority(syscall.PRIO_PROCESS, 0, nice); err != nil {
		return fmt.Errorf("gpm runs at %d, and has no right to go down to %d; raise the other apps' nice instead, "+
			"or put LimitNICE=%+[2]d in gpm's unit and restart that", ownNice(), nice)
	}
	return nil
}

func ownNice() int {
	value, _ := syscall.Getpriority(syscall.PRIO_PROCESS, 0) // It cannot fail for the caller.
	if runtime.GOOS == "linux" {
		return 20 - value
	}
	return value
}

func tryOpenFiles(count uint64) error {
	own := ownOpenFiles()
	if count <= own.Max {
		return nil
	}
	if err := setOpenFiles(syscall.Rlimit{Cur: own.Cur, Max: count}); err != nil {
		return err
	}
	return setOpenFiles(own)
}

func setOpenFiles(limit syscall.Rlimit) error {
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return fmt.Errorf("gpm's own hard limit is %d, and it may not raise that to %d; give less, or raise it "+
			"(`ulimit -Hn`, or LimitNOFILE in the unit, up to the sysctl fs.nr_open) and start the daemon anew",
			ownOpenFiles().Max, limit.Max)
	}
	return nil
}

func ownOpenFiles() (limit syscall.Rlimit) {
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // It cannot fail for the caller.
	return limit
}
