package revision

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gpm/ipc"
	"gpm/ipc/launch"
	sh "gpm/ipc/shell"
	"gpm/supervisor/internal/release"
)

// interpreters are compiled programs that run the code in a folder.
var interpreters = strings.Fields(
	"node nodejs bun bunx deno python pypy uv uwsgi ruby php php-fpm perl lua java dotnet go cargo make env sh bash dash zsh")

func isInterpreter(path string) bool {
	return slices.Contains(interpreters, strings.TrimRight(filepath.Base(path), "-.0123456789"))
}

// locateCode takes the code files that the arguments name, and the folder in which the program runs.
func (r *Revision) locateCode(files []string, cwd string) {
	command := release.Command{Files: files, Cwd: cwd, Home: r.Env["HOME"], Top: r.Release.Target}
	switch {
	case r.Kind == packageManager || isInterpreter(r.Script) || !regular(r.Script):
		command.Interpreted = true
	default:
		command.Files = slices.Insert(files, 0, r.Script)
		command.Interpreted = r.Path != r.Script || len(launch.Shebang(r.Script)) > 0
	}
	r.Layout = release.Locate(command)
}

func (r *Revision) readCode() error {
	r.Code = r.Layout.Read()
	return nil
}

// SameRelease reports whether two revisions run the same code from the same folder, as far as is known.
func (r *Revision) SameRelease(other *Revision) bool {
	return r.Folder() == other.Folder() && !r.Code.Differs(other.Code)
}

// WithCode returns a revision that has this one's settings and variables, and the code that is in its folder now.
func (r *Revision) WithCode(code ipc.Code) *Revision {
	changed := *r
	changed.Number, changed.Code = 0, code
	return &changed
}

// CheckRestorable fails if the revision's code is no longer in its folder. found is the code that is there.
func (r *Revision) CheckRestorable(found ipc.Code, current *Revision) error {
	if r.Layout.Root != current.Layout.Root {
		found.Sources = "" // In a folder of its own, what else has changed is what the app has written.
	}
	if !r.Code.Differs(found) {
		return nil
	}
	folder, name := r.Layout.Root, sh.Quote(r.Spec.Name)
	if folder == "" || r.Layout.Compiled {
		folder = r.Layout.Entries[0]
	}
	restore := "put the old files back"
	if r.Code.Commit != "" && r.Code.Commit != found.Commit && !r.Code.Compiled {
		restore = fmt.Sprintf("run `git -C %s checkout %.12s`", sh.Quote(folder), r.Code.Commit)
	}
	return fmt.Errorf("nothing has changed: the code of revision %d, %s, has been overwritten in %s. "+
		"To get it back, %s, and then run `gpm reload %s`. "+
		"`gpm rollback %[5]s --keep-release` brings back only the settings and variables",
		r.Origin(), r.Code, folder, restore, name)
}

// WithReleaseOf returns a new revision that has this one's settings, and the code of the one that runs.
func (r *Revision) WithReleaseOf(current *Revision) (next *Revision, err error) {
	if r.Folder() == current.Folder() {
		next = r.WithCode(r.Layout.Read())
	} else if next, err = current.ResolveHere(r.Source); err != nil {
		return nil, err
	}
	next.CopyOf = r.Origin()
	return next, nil
}
