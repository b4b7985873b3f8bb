package watch

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// step is a shell command in the app's folder, and a file or folder that it must change. With none, it must change nothing.
type step struct{ command, changes string }

func TestWatchFollowsLinks(t *testing.T) {
	for name, c := range map[string]struct {
		setUp, root string
		steps       []step
	}{
		"a folder": {"ln -s ../one lib", ".", []step{
			{"echo >>../one/a.js", "lib/a.js"},
			{"mkdir ../one/new; echo >../one/new/b.js", "lib/new/b.js"},
			{"mv ../one ../old; mv ../two ../one", "lib"},
			{"echo >../one/c.js", "lib/c.js"},
			{"echo >../old/d.js", ""},
		}},
		"made, repointed and removed": {"", ".", []step{
			{"ln -s ../one lib", "lib"},
			{"echo >>../one/a.js", "lib/a.js"},
			{"ln -s ../two ../next; mv -T ../next lib", "lib"},
			{"echo >>../one/a.js", ""},
			{"echo >../two/b.js", "lib/b.js"},
			{"rm lib", "lib"},
			{"echo >>../two/b.js", ""},
		}},
		"a file": {"ln -s ../one/a.js a.js", ".", []step{
			{"echo >>../one/a.js", "a.js"},
			{"echo saved >../one/new; mv ../one/new ../one/a.js", "a.js"},
			{"echo >>../one/a.js", "a.js"},
			{"echo >../one/other.js", ""},
		}},
		"a chain": {"ln -s one ../current; ln -s ../current lib", ".", []step{
			{"ln -sfn two ../current", "lib"},
			{"echo >../two/b.js", "lib/b.js"},
		}},
		"a target that comes later": {"ln -s ../three/lib lib", ".", []step{
			{"mkdir -p ../three/lib; echo >../three/lib/a.js", "lib"},
			{"echo >../three/lib/b.js", "lib/b.js"},
		}},
		"a link in a new folder": {"mkdir ../new; ln -s ../../one ../new/lib", ".", []step{
			{"mv ../new new", "new/lib"},
			{"echo >>../one/a.js", "new/lib/a.js"},
		}},
		"loops": {"ln -s . self; ln -s .. up; ln -s / top; ln -s x x; ln -s ../one lib; ln -s ../app ../one/back",
			".", []step{{"echo >../two/b.js", ""}, {"echo >>../one/a.js", "lib/a.js"}}},
		"a second name": {"mkdir src; ln -s src alias", ".", []step{
			{"echo >src/a.js", "src/a.js"},
			{"rm alias", "alias"},
			{"echo >src/b.js", "src/b.js"},
		}},
		"what is ignored": {"ln -s ../one node_modules; ln -s ../two logs", ".", []step{
			{"echo >>../one/a.js; echo >../two/own.log", ""},
		}},
		"a root":       {"ln -s ../one lib", "lib", []step{{"ln -sfn ../two lib", "lib"}, {"echo >lib/b.js", "lib/b.js"}}},
		"above a root": {"", "lib/a.js", []step{{"ln -s ../one lib", "lib/a.js"}, {"echo >>lib/a.js", "lib/a.js"}}},
		"a glob":       {"ln -s ../one lib", "**/*.js", []step{{"echo >lib/b.txt", ""}, {"echo >lib/b.js", "lib/b.js"}}},
	} {
		for how, poll := range map[string]time.Duration{"events": 0, "polls": 10 * time.Millisecond} {
			t.Run(name+" by "+how, func(t *testing.T) {
				t.Parallel()
				tree := watchTree(t, c.setUp, c.root, poll)
				for _, s := range c.steps {
					changed := tree.changesBy(s.command)
					matches := func(path string) bool { return within(path, s.changes) }
					if s.changes == "" && len(changed) > 0 || s.changes != "" && !slices.ContainsFunc(changed, matches) {
						t.Fatalf("%s changed %q, want %q", s.command, changed, s.changes)
					}
				}
			})
		}
	}
}

type watchedTree struct {
	*testing.T
	app     string
	watcher *Watcher
	woken   chan struct{}
}

func watchTree(t *testing.T, setUp, root string, poll time.Duration) *watchedTree {
	top := Resolve(t.TempDir())
	tree := &watchedTree{T: t, app: top + "/app", woken: make(chan struct{}, 1)}
	if err := os.Mkdir(tree.app, 0o755); err != nil {
		t.Fatal(err)
	}
	tree.run("mkdir ../one ../two ../marks; echo one >../one/a.js; echo other >../two/a.js; " + setUp)
	rules := Rules{Folder: tree.app, Paths: []string{filepath.Join(tree.app, root), top + "/marks"}, Poll: poll}
	tree.watcher = Start(rules, Listener{
		Wake: func() {
			select {
			case tree.woken <- struct{}{}:
			default:
			}
		},
		Warn:   func(message string) { t.Error(message) },
		Writes: func(path string, _ bool) bool { return path == top+"/two/own.log" },
	})
	t.Cleanup(tree.watcher.Stop)
	<-tree.watcher.Ready()
	return tree
}

func (t *watchedTree) run(command string) {
	shell := exec.Command("sh", "-ec", command)
	shell.Dir = t.app
	if output, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", command, err, output)
	}
}

// changesBy waits for two later changes, as a poll may see the first before it has seen all of the command's.
func (t *watchedTree) changesBy(command string) (changed []string) {
	t.watcher.Reset()
	t.run(command)
	marks := filepath.Join(t.app, "../marks")
	for _, name := range []string{"first", "second"} {
		t.run("echo >>../marks/" + name)
		for !slices.Contains(changed, filepath.Join(marks, name)) {
			select {
			case <-t.woken:
				changed = t.settled()
			case <-time.After(time.Minute):
				t.Fatal("the watch has stopped")
			}
		}
	}
	return slices.DeleteFunc(changed, func(path string) bool { return within(path, marks) })
}

// settled reads the changes without Take, which drops the changes that have not come to rest.
func (t *watchedTree) settled() (paths []string) {
	t.watcher.mu.Lock()
	defer t.watcher.mu.Unlock()
	for path := range t.watcher.settled {
		paths = append(paths, t.watcher.relative(path))
	}
	return paths
}
