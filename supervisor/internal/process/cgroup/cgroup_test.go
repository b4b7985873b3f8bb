//go:build linux

package cgroup

import (
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	"gpm/ipc"
)

const (
	systemUnit = "/system.slice/gpm-ada.service"
	userUnit   = "/user.slice/user-1000.slice/user@1000.service/app.slice/gpm-ada.service"
	scope      = "/system.slice/run-1.scope"
)

func lay(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		if err := Group(dir).write(name, text); err != nil {
			t.Fatal(err)
		}
	}
}

// fakePlace is in a plain folder, with a systemd that says the same of each unit.
func fakePlace(t *testing.T, own string, user int, systemdSays bool) place {
	p := locate(t.TempDir(), "1:cpu:/other\n0::"+own+"\n")
	p.user, p.saysDelegated = user, func(string, bool) (bool, error) { return systemdSays, nil }
	lay(t, p.mount, map[string]string{"cgroup.controllers": ""})
	lay(t, p.dir(), map[string]string{
		"cgroup.controllers": "cpu memory pids\n", "cgroup.procs": "41\n", "cgroup.subtree_control": "",
		"cgroup.type": "domain\n", "memory.swap.max": "max\n",
	})
	return p
}

func treeIn(p place) *Tree { return &Tree{place: p, delegation: p.examine, prefix: "gpm-1-"} }

func same(t *testing.T, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnlyADelegatedCgroupIsWritten(t *testing.T) {
	machineRoot := fakePlace(t, "/", 0, true)
	same(t, os.Remove(machineRoot.mount+"/cgroup.type"), nil)
	version1 := fakePlace(t, scope, 0, true)
	same(t, os.Remove(version1.mount+"/cgroup.controllers"), nil)
	silent := fakePlace(t, userUnit, 1000, true)
	silent.saysDelegated = func(string, bool) (bool, error) { return false, os.ErrDeadlineExceeded }
	for name, c := range map[string]struct {
		place
		lack string
	}{
		"root in a login":          {fakePlace(t, "/user.slice/session-1.scope", 0, false), "no cgroup is delegated"},
		"root in no unit":          {fakePlace(t, "/batch", 0, true), "no cgroup is delegated"},
		"root at the top":          {machineRoot, "no cgroup is delegated"},
		"version 1":                {version1, "does not use cgroup v2"},
		"an old user's unit":       {fakePlace(t, userUnit, 1000, false), "without Delegate=yes"},
		"a silent systemd":         {silent, "systemd has not said"},
		"a user's unit":            {fakePlace(t, userUnit, 1000, true), ""},
		"a system unit for a user": {fakePlace(t, systemUnit, 1000, false), ""},
		"root in a scope":          {fakePlace(t, scope, 0, true), ""},
		"a container":              {fakePlace(t, "/", 0, false), ""},
		"a later daemon":           {fakePlace(t, scope+"/"+leafName, 0, true), ""},
	} {
		t.Run(name, func(t *testing.T) {
			spec := &ipc.Spec{MaxMemory: 1 << 20}
			group, err := treeIn(c.place).Create("a/1", spec)
			caveats, delegated := strings.Join(c.examine().caveats(spec), "\n"), c.lack == ""
			same(t, []any{err, group != "", len(Group(c.dir()).children()) > 0, caveats == ""},
				[]any{nil, delegated, delegated, delegated})
			if !strings.Contains(caveats, c.lack) {
				t.Errorf("it says %q", caveats)
			}
		})
	}
}

func TestLimitsAreWrittenBesideTheLeaf(t *testing.T) {
	p := fakePlace(t, scope, 0, true)
	top := Group(p.dir())
	group, err := treeIn(p).Create("a/1", &ipc.Spec{MaxOpenFiles: 100})
	same(t, []any{group, err, top.children()}, "[ <nil> []]")

	group, err = treeIn(p).Create("a/2", &ipc.Spec{MaxMemory: 64 << 20, MaxCPU: 0.29, Nice: 5})
	same(t, []any{group, err}, []any{top + "/gpm-1-a-2", nil})
	same(t, []string{top.read(leafName + "/cgroup.procs"), top.read("cgroup.subtree_control")}, "[41 +cpu +memory]")
	for file, want := range map[string]string{
		"memory.max": "67108864", "memory.swap.max": "0", "memory.oom.group": "1",
		"cpu.max": "29000 100000", "cpu.weight.nice": "5",
	} {
		same(t, file+"="+group.read(file), file+"="+want)
	}
}

func TestAUsersUnitMayLackTheCPU(t *testing.T) {
	p := fakePlace(t, userUnit, 1000, true)
	lay(t, p.dir(), map[string]string{"cgroup.controllers": "memory pids\n"})
	spec := &ipc.Spec{MaxMemory: 1 << 20, MaxCPU: 1}
	group, err := treeIn(p).Create("a/1", spec)
	same(t, []any{err, group.read("memory.max"), exists(string(group) + "/cpu.max")}, "[<nil> 1048576 false]")
	same(t, Group(p.dir()).read("cgroup.subtree_control"), "+memory")
	caveats := p.examine().caveats(spec)
	same(t, len(caveats) == 1 && strings.HasPrefix(caveats[0], "max_cpu is not enforced, as your user's systemd"), true)
}

func TestANewDaemonFindsItsCgroupsAndSweepsTheRest(t *testing.T) {
	tree := treeIn(fakePlace(t, systemUnit+"/"+leafName, 1000, true))
	for _, key := range []string{"held", "empty", "inhabited"} {
		_, err := tree.Create(key, &ipc.Spec{})
		same(t, err, nil)
	}
	inhabited := tree.named("inhabited")
	lay(t, string(inhabited), map[string]string{"cgroup.procs": "7\n0\n"})
	lay(t, string(inhabited)+"/own", map[string]string{"cgroup.procs": "8\n"})
	lay(t, tree.place.dir()+"/gpm-2-of-another-home", nil)

	same(t, tree.Sweep([]string{"held"}), []Group{inhabited})
	same(t, []any{tree.Find("held"), tree.Find("empty"), inhabited.Members()}, []any{tree.named("held"), "", "[7 8]"})
	var left []string
	for _, group := range Group(tree.place.dir()).children() {
		left = append(left, path.Base(string(group)))
	}
	same(t, left, "[gpm-1-held gpm-1-inhabited gpm-2-of-another-home gpm.keeper]")
}

func TestAKillForMemoryIsToldFromAnyOther(t *testing.T) {
	for _, c := range []struct {
		limit            string
		oom, kills, code int
		want             string
	}{
		{"67108864", 1, 2, 137, "at its max_memory of 64M"},
		{"67108864", 1, 2, 1, "at its max_memory of 64M"},
		{"67108864", 0, 1, 137, "the machine or gpm's cgroup had none left"},
		{"67108864", 0, 0, 137, "exited with code 137"},
		{"max", 0, 1, 137, "the machine or gpm's cgroup had none left"},
		{"max", 0, 1, 1, "exited with code 1"},
	} {
		dir, exit := t.TempDir(), ipc.Exit{Code: c.code}
		events := fmt.Sprintf("max 9\noom %d\noom_kill %d\n", c.oom, c.kills)
		lay(t, dir, map[string]string{"memory.max": c.limit + "\n", "memory.events": events})
		Group(dir).Explain(&exit)
		if !strings.HasSuffix(exit.String(), c.want) {
			t.Errorf("%+v: it %s", c, exit)
		}
	}
}
