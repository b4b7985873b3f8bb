package release

import (
	"io"
	"os"
	"path/filepath"
	"strings"
)

// commitOf returns the commit that is checked out in a folder or above it, up to top.
// It reads git's files itself, as git would run the commands that a checkout's config names, perhaps as root.
func commitOf(folder, top string) string {
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		// Capistrano and Deployer write this file.
		if commit := text(filepath.Join(folder, "REVISION")); isCommit(commit) {
			return commit
		}
		if repository := repositoryIn(folder); repository != "" {
			return head(repository)
		}
		if folder == top {
			break
		}
	}
	return ""
}

// repositoryIn returns a folder's git directory, if any. It follows the .git file of a worktree or a submodule.
func repositoryIn(folder string) string {
	path := filepath.Join(folder, ".git")
	if info, err := os.Stat(path); err != nil {
		return ""
	} else if info.IsDir() {
		return path
	}
	return from(folder, strings.TrimPrefix(text(path), "gitdir: "))
}

func head(repository string) string {
	commit := text(filepath.Join(repository, "HEAD"))
	if branch, isBranch := strings.CutPrefix(commit, "ref: "); isBranch {
		commit = tipOf(from(repository, text(filepath.Join(repository, "commondir"))), branch)
	}
	if !isCommit(commit) {
		return ""
	}
	return commit
}

func tipOf(repository, branch string) string {
	if loose := text(filepath.Join(repository, branch)); loose != "" {
		return loose
	}
	for line := range strings.SplitSeq(text(filepath.Join(repository, "packed-refs")), "\n") {
		if commit, name, _ := strings.Cut(line, " "); name == branch {
			return commit
		}
	}
	return ""
}

func isCommit(text string) bool {
	const sha1Digits, sha256Digits = 40, 64
	return (len(text) == sha1Digits || len(text) == sha256Digits) && strings.Trim(text, "0123456789abcdef") == ""
}

func from(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}

// text returns a file's trimmed content. The text is empty for a file that is missing or is not a regular file.
func text(path string) string {
	const longest = 16 << 20
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.OpenFile(path, readFlags, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, longest))
	return strings.TrimSpace(string(data))
}
