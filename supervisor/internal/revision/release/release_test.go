package release

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	} else if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyCodeChangesTheFingerprint(t *testing.T) {
	for path, isCode := range map[string]bool{
		"dist/main.js": true, "lib/deep/cart.py": true, "package-lock.json": true, "package.json": true,
		"app/templates/home.html": true, "lib/cache/store.js": true, ".next/BUILD_ID": true,
		"storage/index.js": true, "prices.json": true,
		"db.sqlite": false, "state.json": false, "report.html": false, "ecosystem.config.js": false, ".env": false,
		"node_modules/a/index.js": false, "storage/views/compiled.php": false, "public/uploads/x.js": false,
		".cache/x.js": false, "home/run/preload.cjs": false,
	} {
		root := t.TempDir()
		write(t, root+"/package.json", "{}")
		write(t, root+"/dist/main.js", "require('../prices.json'); read('../state.json')")
		layout := Locate(Command{Files: []string{root + "/dist/main.js"}, Cwd: "/"})
		write(t, root+"/home/gpm.lock", "")
		before := Read(layout)
		write(t, filepath.Join(root, path), "two")
		if differs := before.Differs(Read(layout)); differs != isCode {
			t.Errorf("%s: differs is %v", path, differs)
		}
	}
}

func TestCodeThatIsPutBackReadsTheSame(t *testing.T) {
	root := t.TempDir()
	layout := Locate(Command{Interpreted: true, Cwd: root})
	write(t, root+"/a.py", "one")
	if err := syscall.Mkfifo(root+"/package-lock.json", 0o600); err != nil { // It must not block the reading.
		t.Fatal(err)
	}
	before := Read(layout)
	write(t, root+"/a.py", "two")
	write(t, root+"/a.py", "one")
	if after := Read(layout); after != before || after.Sources == "" {
		t.Errorf("%+v has become %+v", before, after)
	}
}

func TestAHugePackageIsKnownByItsEntry(t *testing.T) {
	root := t.TempDir()
	write(t, root+"/main.js", "one")
	layout := Locate(Command{Files: []string{root + "/main.js"}, Cwd: root})
	small := Read(layout)
	for i := range mostInFolder {
		write(t, fmt.Sprint(root, "/", i), "")
	}
	if huge := Read(layout); huge.Sources != "" || huge.Differs(small) {
		t.Errorf("%+v has become %+v", small, huge)
	}
	write(t, root+"/main.js", "two")
	if !Read(layout).Differs(small) {
		t.Error("a change of the entry file is missed")
	}
}

func TestTheCommitIsFound(t *testing.T) {
	commit := strings.Repeat("ab", 20)
	for name, files := range map[string]map[string]string{
		"detached": {".git/HEAD": commit + "\n"},
		"loose":    {".git/HEAD": "ref: refs/heads/main\n", ".git/refs/heads/main": commit + "\n"},
		"packed": {
			".git/HEAD": "ref: refs/heads/main\n", ".git/packed-refs": "# header\n" + commit + " refs/heads/main\n",
		},
		"worktree": {
			".git": "gitdir: main/worktrees/a\n", "main/worktrees/a/HEAD": "ref: refs/heads/a\n",
			"main/worktrees/a/commondir": "../..\n", "main/refs/heads/a": commit + "\n",
		},
		"exported": {"REVISION": commit},
	} {
		root := t.TempDir()
		for path, text := range files {
			write(t, filepath.Join(root, path), text)
		}
		if found := commitOf(root+"/packages/api", ""); found != commit {
			t.Errorf("%s: found %q", name, found)
		}
		if found := commitOf(root+"/releases/1", root+"/releases/1"); found != "" {
			t.Errorf("%s: a release has taken the commit of the folder above it", name)
		}
	}
}
