package ipc

import "cmp"

// Code identifies the code in a release's folder at one moment.
// It is zero for a revision that was made before gpm recorded its code.
type Code struct {
	// Commit is the git commit that is checked out, if the folder has one.
	Commit string `json:"commit,omitempty"`
	// Entry is a checksum of the entry files and the lock files.
	Entry string `json:"entry,omitempty"`
	// Sources is a checksum of the entry, lock and source files. It is empty if there were too many to read.
	Sources string `json:"sources,omitempty"`
	// Started is the checksum of the sources after the start, if the app has written a source file by then.
	Started string `json:"started,omitempty"`
	// Compiled is set if the entry file is the whole program, so that a new commit alone changes nothing.
	Compiled bool `json:"compiled,omitempty"`
}

// Differs reports whether two readings are known to be of different code.
func (c Code) Differs(other Code) bool {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	if differ(c.Entry, other.Entry) || !c.Compiled && differ(c.Commit, other.Commit) {
		return true
	}
	for _, ours := range []string{c.Sources, cmp.Or(c.Started, c.Sources)} {
		if !differ(ours, other.Sources) || !differ(ours, cmp.Or(other.Started, other.Sources)) {
			return false
		}
	}
	return true
}

// ShortCommit is the commit as git abbreviates it.
func (c Code) ShortCommit() string { return c.Commit[:min(len(c.Commit), 7)] }

// Checksum is the short form of the files' checksum.
func (c Code) Checksum() string {
	sum := cmp.Or(c.Sources, c.Entry)
	return sum[:min(len(sum), 6)]
}

func (c Code) String() string {
	switch {
	case c.Commit != "":
		return "commit " + c.ShortCommit() + " (files " + c.Checksum() + ")"
	case c.Entry != "":
		return "files " + c.Checksum()
	}
	return ""
}
