package cgroup

import (
	"errors"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"

	"gpm/ipc"
)

// Group is the folder of a cgroup. The empty Group stands for no cgroup, and its methods do nothing.
type Group string

func (g Group) create(settings []setting) error {
	err := os.Mkdir(string(g), 0o755)
	if errors.Is(err, os.ErrExist) { // The cgroup has the counts of an earlier process.
		if err = g.Remove(); err == nil {
			err = os.Mkdir(string(g), 0o755)
		}
	}
	if err != nil {
		return err
	}
	for _, s := range settings {
		if err := g.write(s[0], s[1]); err != nil {
			_ = g.remove() // It is empty.
			return err
		}
	}
	return nil
}

func (g Group) write(file, text string) error {
	return os.WriteFile(path.Join(string(g), file), []byte(text), 0o644)
}

func (g Group) read(file string) string { return contents(path.Join(string(g), file)) }

func (g Group) own() (pids []int) {
	for field := range strings.FieldsSeq(g.read("cgroup.procs")) {
		if pid, _ := strconv.Atoi(field); pid > 0 { // A process outside the pid namespace is listed as 0.
			pids = append(pids, pid)
		}
	}
	return pids
}

// children lists the cgroups that an app has made below its own.
func (g Group) children() (all []Group) {
	entries, _ := os.ReadDir(string(g)) // A cgroup that has gone has no children.
	for _, entry := range entries {
		if entry.IsDir() {
			all = append(all, Group(path.Join(string(g), entry.Name())))
		}
	}
	return all
}

// Members lists the processes in the cgroup and below it.
func (g Group) Members() []int {
	if g == "" {
		return nil
	}
	pids := g.own()
	for _, child := range g.children() {
		pids = append(pids, child.Members()...)
	}
	return pids
}

// Kill sends SIGKILL to every member. From Linux 5.14, that reaches the processes of any user, and no fork escapes.
func (g Group) Kill() {
	if g == "" || g.write("cgroup.kill", "1") == nil {
		return
	}
	for _, pid := range g.Members() {
		_ = syscall.Kill(pid, syscall.SIGKILL) // It may have exited.
	}
}

// Remove kills the members that are left, and removes the cgroup.
func (g Group) Remove() error {
	if g == "" {
		return nil
	}
	for pause := time.Millisecond; ; pause *= 2 {
		if err := g.remove(); !errors.Is(err, syscall.EBUSY) || pause > time.Second {
			return err
		}
		g.Kill()
		time.Sleep(pause)
	}
}

func (g Group) remove() error {
	err := syscall.Rmdir(string(g))
	if errors.Is(err, syscall.EBUSY) {
		for _, child := range g.children() {
			_ = child.remove() // The parent's removal shows a failure.
		}
		err = syscall.Rmdir(string(g))
	}
	if err == nil || errors.Is(err, syscall.ENOENT) {
		return nil
	}
	return &os.PathError{Op: "remove", Path: string(g), Err: err}
}

// Explain marks an exit as out of memory, if the kernel has killed the process for that.
func (g Group) Explain(exit *ipc.Exit) {
	if g == "" || exit.Code == 0 {
		return
	}
	happened := map[string]bool{}
	for line := range strings.Lines(g.read("memory.events")) {
		name, count, _ := strings.Cut(strings.TrimSpace(line), " ")
		happened[name] = count != "0"
	}
	// Only under a limit does the kernel kill all members together. Without a limit,
	// the process may have outlived the kill of a child.
	limit, _ := strconv.ParseUint(strings.TrimSpace(g.read("memory.max")), 10, 64)
	exit.OutOfMemory = happened["oom_kill"] && (limit > 0 || exit.Code == 128+int(syscall.SIGKILL))
	if exit.OutOfMemory && happened["oom"] {
		exit.MaxMemory = ipc.Size(limit)
	}
}
