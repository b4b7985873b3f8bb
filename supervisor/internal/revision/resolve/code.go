package resolve

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"gpm/ipc/launch"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/revision/release"
)

// interpreters are compiled programs that run the code in a folder.
var interpreters = strings.Fields(
	"node nodejs bun bunx deno python pypy uv uwsgi ruby php php-fpm perl lua " +
		"java dotnet go cargo make env sh bash dash zsh")

func isInterpreter(path string) bool {
	return slices.Contains(interpreters, strings.TrimRight(filepath.Base(path), "-.0123456789"))
}

// locateCode sets the revision's Layout. files are the code files that the arguments name, and cwd is the folder in
// which the program runs.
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
	r.Layout.Links = r.linksInScripts(cwd)
}

func (r resolver) readCode() error {
	r.Code = release.Read(r.Layout)
	return nil
}

// WithReleaseOf returns a new revision that has the settings of r, and the release of current.
func WithReleaseOf(r *revision.Revision, current *revision.Revision) (next *revision.Revision, err error) {
	if r.Folder() == current.Folder() {
		next = r.WithCode(release.Read(r.Layout))
	} else if next, err = Within(current, r.Source); err != nil {
		return nil, err
	}
	next.CopyOf = r.Origin()
	return next, nil
}

// linksInScripts finds the links to code that the app's start script follows.
// The start script is a shell script, or a script in package.json.
func (r resolver) linksInScripts(cwd string) (paths []string) {
	const longestScript = 64 << 10
	var lines []string
	if manifest := filepath.Join(cwd, "package.json"); r.Kind == revision.PackageManager && regular(manifest) {
		var declared struct{ Scripts map[string]string }
		_ = json.Unmarshal(launch.Head(manifest, longestScript), &declared) // The package manager will report bad JSON.
		for _, arg := range r.Args {
			lines = append(lines, declared.Scripts[arg])
		}
	} else if r.Kind == revision.Shell && r.Path != r.Script && regular(r.Script) {
		lines = strings.Split(string(launch.Head(r.Script, longestScript)), "\n")
	}
	p := pinner{links: links{new(revision.Pins)}, env: r.Env, folder: cwd}
	for _, line := range lines {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			p.line(line)
		}
	}
	for _, link := range p.FolderLinks() {
		isBehind := func(path string) bool { return strings.HasPrefix(path+"/", link.Target+"/") }
		if p.folder != cwd && isBehind(p.folder) || slices.ContainsFunc(p.files, isBehind) {
			paths = append(paths, link.Path)
		}
	}
	return paths
}
