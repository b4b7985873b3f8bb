package confine

import (
	"errors"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Into has a fork begin in a cgroup. That needs Linux 5.7, and clone3, which Docker's filter may refuse.
func Into(cgroup string, attributes *syscall.SysProcAttr) (done func(), err error) {
	fd, err := syscall.Open(cgroup, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	attributes.UseCgroupFD, attributes.CgroupFD = true, fd
	return func() { syscall.Close(fd) }, err
}

// handicap is in thousandths of the machine's memory, which the kernel adds to a process's own to choose its victim.
const handicap = 200

var ownScore = sync.OnceValue(func() int {
	fd, err := syscall.Open("/proc/self/oom_score_adj", syscall.O_RDWR|syscall.O_CLOEXEC, 0)
	if err != nil {
		log.Printf("keeper: for lack of memory, the kernel may kill gpm before its apps: oom_score_adj: %v", err)
	}
	return fd
})

// Expendable raises the OOM score of every process that the caller forks until done is called.
// When memory runs out, the kernel then kills those processes before the caller.
// Any user may raise its own score, and lower it as far again.
func Expendable() (done func()) {
	text := make([]byte, 8)
	n, err := syscall.Pread(ownScore(), text, 0)
	if err != nil {
		return func() {}
	}
	usual, _ := strconv.Atoi(strings.TrimSpace(string(text[:n])))
	setScore(min(usual+handicap, 1000))
	return func() { setScore(usual) }
}

func setScore(score int) {
	if _, err := syscall.Write(ownScore(), []byte(strconv.Itoa(score))); err != nil {
		log.Printf("keeper: cannot set oom_score_adj: %v", err)
	}
}

// autogroupTurn is held by the session whose turn it is.
var autogroupTurn sync.Mutex

// SetSessionNice sets the nice value of a process's session. Without a cgroup's cpu controller, the kernel
// shares the CPU among sessions first. It allows an ordinary user one change in 100 ms, so this call does not wait.
func SetSessionNice(pid, nice int, failed func(error)) {
	if nice == 0 {
		return
	}
	enabled, _ := os.ReadFile("/proc/sys/kernel/sched_autogroup_enabled") // A kernel may lack the feature.
	controllers, _ := os.ReadFile("/sys/fs/cgroup/cgroup.subtree_control")
	if string(enabled) != "1\n" || slices.Contains(strings.Fields(string(controllers)), "cpu") {
		return
	}
	file, err := os.OpenFile("/proc/"+strconv.Itoa(pid)+"/autogroup", os.O_WRONLY, 0) // A reused pid cannot get this.
	go func() {
		if err == nil {
			defer file.Close()
			err = writeInTurn(file, strconv.Itoa(nice))
		}
		if err != nil && !errors.Is(err, syscall.ESRCH) && !errors.Is(err, os.ErrNotExist) {
			failed(err)
		}
	}()
}

func writeInTurn(file *os.File, text string) (err error) {
	autogroupTurn.Lock()
	defer autogroupTurn.Unlock()
	for range 100 {
		if _, err = file.WriteString(text); !errors.Is(err, syscall.EAGAIN) {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return err
}
