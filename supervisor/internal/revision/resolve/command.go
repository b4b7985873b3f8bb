package resolve

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gpm/ipc"
	"gpm/ipc/fileserver"
	sh "gpm/ipc/shell"
	"gpm/supervisor/internal/revision"
)

const defaultPath = "/usr/local/bin:/usr/bin:/bin"

func (r resolver) findCommand() error {
	err := r.composeCommand()
	if err != nil && r.Spec.Build != "" {
		r.Script = r.Absolute(r.Spec.Script)
		r.Path, r.Args = r.Script, []string{r.Script}
		r.Kind = revision.Other
		r.Unbuilt = err.Error()
		return nil
	}
	if err == nil && !r.ServesFiles() {
		r.pinCommand()
	}
	return err
}

// pinCommand pins the links in the arguments, and notes where the code is.
func (r resolver) pinCommand() {
	p := pinner{links: r.links(), env: r.Env, folder: r.Cwd, previous: r.Args[0]}
	for i := 1; i < len(r.Args); i++ {
		switch {
		case r.Kind == revision.Shell && patterns().takesLine.MatchString(r.Args[i-1]):
			r.Args[i] = p.line(r.Args[i])
		case r.Args[i] != r.Script:
			r.Args[i] = p.argument(r.Args[i], func(target string) string { return target })
		}
	}
	r.locateCode(p.files, p.folder)
}

func (r resolver) composeCommand() error {
	if r.declaresSite() {
		return r.composeSite()
	}
	script, args := r.Spec.Script, []string(r.Spec.Args)
	path, found := r.findScript(script)
	if words := strings.Fields(script); !found && len(words) > 1 {
		// A plain command line needs no shell between gpm and the app.
		path, found = r.findScript(words[0])
		if !found || sh.HasSyntax(script) {
			r.useShell()
			return nil
		}
		args = slices.Concat(words[1:], args)
	}
	if !found {
		return &ipc.KeyError{Key: "script", Err: r.missing(script)}
	}
	var err error
	if r.Script, err = r.pinScript(path); err != nil {
		return &ipc.KeyError{Key: "script", Err: err}
	}

	switch interpreter, err := r.interpreter(path); {
	case err != nil:
		return &ipc.KeyError{Key: "interpreter", Err: err}
	case interpreter != nil:
		r.Path, r.Args = interpreter[0], slices.Concat(interpreter, r.Spec.InterpreterArgs, []string{r.Script}, args)
	case !executable(r.Script):
		return &ipc.KeyError{
			Key: "script",
			Err: fmt.Errorf("%s is not executable; run chmod +x on it, or name an interpreter", path),
		}
	default:
		// Keep the name in the command: busybox and a virtual environment's python act on the name that they are called
		// by.
		folder, _ := filepath.EvalSymlinks(filepath.Dir(path))
		r.Path, r.Args = r.Script, append([]string{filepath.Join(folder, filepath.Base(path))}, args...)
	}
	r.Kind = kindOf(filepath.Base(path), filepath.Base(r.Args[0]))
	return nil
}

// pinScript pins a script that is a link. It only follows the link of an installed program, as an upgrade may move its
// target.
func (r resolver) pinScript(path string) (string, error) {
	isOnPath := slices.Contains(filepath.SplitList(r.searchPath()), filepath.Dir(path))
	if isOnPath || isInterpreter(path) {
		return filepath.EvalSymlinks(path)
	}
	return r.links().pinFile(path)
}

func kindOf(script, program string) revision.Kind {
	switch {
	case slices.Contains([]string{"npm", "npx", "yarn", "pnpm", "corepack"}, script):
		return revision.PackageManager
	case program == "node" || program == "nodejs":
		return revision.Node
	case slices.Contains([]string{"sh", "bash", "dash", "ash", "zsh", "env"}, program):
		return revision.Shell
	}
	return revision.Other
}

// ShellPath is the program that runs the app's command lines.
func ShellPath(r *revision.Revision) string {
	bash, _ := resolver{r}.findProgram("bash")
	return cmp.Or(bash, "/bin/sh")
}

func (r resolver) useShell() {
	r.Script = r.Spec.Script
	r.Path = ShellPath(r.Revision)
	r.Kind = revision.Shell
	r.Args = sh.Command(r.Path, r.Script, r.Spec.Name, r.Spec.Args)
}

// findScript prefers a file in the app's folder to a program on PATH.
func (r resolver) findScript(name string) (string, bool) {
	if path := r.Absolute(name); regular(path) {
		r.links().addLinkTo(path)
		return r.Pin(path), true
	}
	return r.findProgram(name)
}

func (r resolver) findProgram(name string) (string, bool) {
	folders := filepath.SplitList(r.searchPath())
	if strings.Contains(name, "/") {
		folders = []string{""}
	}
	for _, folder := range folders {
		if path := r.Absolute(filepath.Join(folder, name)); executable(path) {
			return path, true
		}
	}
	return "", false
}

func (r resolver) missing(script string) error {
	path := r.Absolute(script)
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder; name the file in it that starts the app", path)
	} else if os.IsPermission(err) {
		return err
	}
	if script == fileserver.Script {
		return fmt.Errorf("there is no program serve; for gpm's file server, name a folder in %s", fileserver.PathVar)
	}
	if strings.Contains(script, "/") {
		return fmt.Errorf("there is no file %s; check the path", path)
	}
	return fmt.Errorf("there is no file %s, and no such program on PATH; check the name", path)
}

// CheckFiles fails if the folder, the program or the script has gone since the revision was made.
func CheckFiles(r *revision.Revision) error {
	paths := []string{r.Cwd, r.Path}
	if isCommandLine := r.Kind == revision.Shell && slices.Index(r.Args, "-c") == 1; !isCommandLine {
		paths = append(paths, r.Script)
	}
	if !r.ServesFiles() {
		paths = append(paths, r.Layout.Entries...)
	}
	for _, path := range paths {
		if _, err := os.Stat(path); filepath.IsAbs(path) && os.IsNotExist(err) {
			return fmt.Errorf("%s has gone", path)
		}
	}
	return nil
}

func (r resolver) searchPath() string { return cmp.Or(r.Env["PATH"], defaultPath) }

func regular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func executable(path string) bool { return regular(path) && unix.Access(path, unix.X_OK) == nil }
