package stopsignal

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"gpm/ipc"
	"gpm/supervisor/internal/process/launcher"
)

var (
	sigint  = SetOf(syscall.SIGINT)
	sigterm = SetOf(syscall.SIGTERM)
	all     = ^Set(0)
)

// member is a process whose pid is its place in a list, counted from 1.
type member struct {
	parent           int
	program, command string
	handled, ignored Set
}

func treeOf(members []member) (tree launcher.Tree, handling map[int]Handling) {
	handling = map[int]Handling{}
	for i, m := range members {
		tree = append(tree, launcher.Process{PID: i + 1, Parent: m.parent, Args: strings.Fields(m.command), Inherits: true})
		handling[i+1] = Handling{Unversioned(m.program), m.handled, m.ignored}
	}
	return tree, handling
}

func describe(steps ...Step) string {
	var parts []string
	for _, step := range steps {
		part := ipc.Signal(step.Signal).String()
		if len(step.After) > 0 {
			part += fmt.Sprint(" after ", step.After)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

func TestEachProcessGetsTheSignalThatItHandles(t *testing.T) {
	python := func(command string) []member { return []member{{0, "python3.11", command, sigterm, 0}} }
	for _, c := range []struct {
		members []member
		want    string
	}{
		{[]member{{0, "app", "app", sigterm, 0}}, "SIGTERM"},
		{[]member{{0, "app", "app", sigint, 0}}, "SIGINT"},
		{[]member{{0, "app", "app", sigint | sigterm, 0}}, "SIGINT"},
		{[]member{{0, "app", "app", 0, 0}}, "SIGINT"},
		{[]member{{0, "app", "app", 0, sigint}}, "SIGINT"},
		{
			[]member{{0, "node", "npm start", all, 0}, {1, "dash", "sh -c x", 0, 0}, {2, "node", "node a.js", sigterm, 0}},
			"SIGINT after [2 3], SIGINT, SIGTERM",
		},
		{[]member{{0, "dash", "sh run.sh", 0, 0}, {1, "sleep", "sleep 9", 0, sigint}}, "SIGINT, SIGTERM after [1]"},
		{
			[]member{{0, "nginx", "nginx: master process", all, 0}, {1, "nginx", "nginx: worker process", all, 0}},
			"SIGQUIT, SIGQUIT after [1]",
		},
		{
			[]member{{0, "python3", "python3 -u /usr/bin/celery worker", sigterm, 0}, {1, "ffmpeg", "ffmpeg", all, 0}},
			"SIGTERM, SIGINT after [1]",
		},
		{[]member{{0, "php-fpm8.2", "php-fpm: master process", all, 0}}, "SIGQUIT"},
		{[]member{{0, "apache2", "apache2 -DFOREGROUND", all, 0}}, "SIGWINCH"},
		{[]member{{0, "httpd", "httpd", sigint, 0}}, "SIGINT"},
		{[]member{{0, "ruby3.1", "unicorn master -c x", all, 0}}, "SIGQUIT"},
		{[]member{{0, "ruby", "resque-2.6.0: Waiting for mail", all, 0}}, "SIGQUIT"},
		{[]member{{0, "ruby", "ruby backup.rb unicorn", all, 0}}, "SIGINT"},
		{[]member{{0, "node", "node unicorn", all, 0}}, "SIGINT"},
		{python("python3 manage.py run_huey"), "SIGINT"},
		{python("python3 /bin/huey_consumer.py tasks.huey"), "SIGINT"},
		{python("python3 worker.py"), "SIGTERM"},
	} {
		tree, handling := treeOf(c.members)
		if got := describe(Choose(tree, 1, handling)...); got != c.want {
			t.Errorf("%v: got %s, want %s", c.members, got, c.want)
		}
	}
}

func TestALauncherOnItsOwnGetsTheSignalOfItsApp(t *testing.T) {
	tree, handling := treeOf([]member{{0, "node", "npm start", all, 0}, {1, "node", "node a.js", sigterm, 0}})
	if step := ForRoot(tree, 1, handling); step.PID != 1 || step.Signal != syscall.SIGTERM {
		t.Errorf("got %+v", step)
	}
}

func TestAGivenSignalGoesToTheWholeTree(t *testing.T) {
	tree, _ := treeOf([]member{{0, "nginx", "nginx", all, 0}, {1, "nginx", "nginx", all, 0}})
	if got := describe(Given(tree, syscall.SIGTERM)...); got != "SIGTERM, SIGTERM" {
		t.Errorf("got %s", got)
	}
}
