// Package checkout moves a git working tree from commit to commit. It loses neither an edit nor a commit.
package checkout

import (
	"cmp"
	"fmt"
	"os/exec"
	"strings"
)

const upstream = "@{upstream}"

// Tree is a working tree.
type Tree struct {
	// Head is the commit that was checked out when the tree was opened.
	Head   string
	folder string
}

// Open finds the tree that holds a folder.
func Open(folder string) (t Tree, err error) {
	t.folder = folder
	if t.Head, err = t.commit("HEAD"); err != nil {
		err = fmt.Errorf("%w; the app's cwd must be in a git checkout", err)
	}
	return t, err
}

// Fetched runs git fetch, and returns the named commit. Without a name, it returns the upstream's commit.
func (t Tree) Fetched(name string) (string, error) {
	if _, err := t.git("fetch", "--quiet"); err != nil {
		return "", err
	}
	return t.commit(cmp.Or(name, upstream))
}

// Next is the commit after Head on the way to the upstream, or Head if there is none.
func (t Tree) Next() (string, error) {
	list, err := t.git("rev-list", "--first-parent", "--reverse", t.Head+".."+upstream)
	next, _, _ := strings.Cut(list, "\n")
	return cmp.Or(next, t.Head), err
}

// Previous is the commit before Head.
func (t Tree) Previous() (string, error) {
	commit, err := t.commit(t.Head + "^")
	if err != nil {
		return "", fmt.Errorf("%s has no earlier commit; `gpm rollback` returns to an earlier release", t.folder)
	}
	return commit, nil
}

// Move takes the branch and the files to a commit.
func (t Tree) Move(commit string) error {
	own, err := t.git("rev-list", "-n1", t.Head, "--not", "--remotes", commit)
	if err != nil {
		return err
	}
	if own != "" {
		return fmt.Errorf("commit %.10s in %s is on no remote, and would be lost; push it, or merge with git",
			own, t.folder)
	}
	if _, err := t.git("reset", "--quiet", "--keep", commit); err != nil {
		return fmt.Errorf("%w; commit or stash the changes there", err)
	}
	return nil
}

func (t Tree) commit(name string) (string, error) {
	return t.git("rev-parse", "--verify", "--end-of-options", name+"^{commit}")
}

func (t Tree) git(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("git", args...)
	cmd.Dir = t.folder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s in %s: %s", args[0], t.folder,
			cmp.Or(strings.Join(strings.Fields(stderr.String()), " "), err.Error()))
	}
	return strings.TrimSpace(string(output)), nil
}
