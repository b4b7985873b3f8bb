package resolve

import (
	"path/filepath"
	"slices"
	"strings"

	"gpm/ipc/launch"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/revision/release"
)

// interpreters are compiled programs that run the code in a folder.
var interpreters = strings.Fields(
	"node nodejs bun bunx deno python pypy uv uwsgi ruby php php-fpm perl lua java dotnet go cargo make env sh bash dash zsh")

func isInterpreter(path string) bool {
	return slices.Contains(interpreters, strings.TrimRight(filepath.Base(path), "-.0123456789"))
}

// locateCode takes the code files that the arguments name, and the folder in which the program runs.
func (r resolver) locateCode(files []string, cwd string) {
	command := release.Command{Files: files, Cwd: cwd, Home: r.Env["HOME"], Top: r.Release.Target}
	switch {
	case r.Kind == revision.PackageManager || isInterpreter(r.Script) || !regular(r.Script):
		command.Interpreted = true
	default:
		command.Files = slices.Insert(files, 0, r.Script)
		command.Interpreted = r.Path != r.Script || len(launch.Shebang(r.Script)) > 0
	}
	r.Layout = release.Locate(command)
}

func (r resolver) readCode() error {
	r.Code = release.Read(r.Layout)
	return nil
}

// WithReleaseOf returns a new revision that has this one's settings, and the code of the one that runs.
func WithReleaseOf(r *revision.Revision, current *revision.Revision) (next *revision.Revision, err error) {
	if r.Folder() == current.Folder() {
		next = r.WithCode(release.Read(r.Layout))
	} else if next, err = Within(current, r.Source); err != nil {
		return nil, err
	}
	next.CopyOf = r.Origin()
	return next, nil
}
