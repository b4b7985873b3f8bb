package kubernetes

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gpm/cmd/internal/ecosystem"
	"gpm/ipc/fileserver"
	"gpm/ipc/launch"
	"gpm/ipc/shell"
)

// findCommand reads a script as the daemon does, but leaves it to the image's PATH to find programs.
func (a *app) findCommand() {
	script := a.Spec.Script
	args := []string(a.Spec.Args)
	if script == fileserver.Script && fileserver.Configures(a.Spec.Env) {
		a.note("script", "gpm's file server is not in the image; give the command of a web server that is")
	}
	for _, arg := range slices.Concat(args, a.Spec.InterpreterArgs) {
		a.notePath("args", arg, arg)
	}
	if words := strings.Fields(script); len(words) > 1 && !a.hasFile(script) {
		a.notePath("script", "it", script)
		if shell.HasSyntax(script) || strings.Contains(words[0], "=") || words[0] == "exec" {
			a.useShell()
			return
		}
		script = words[0]
		args = slices.Concat(words[1:], args)
	}
	interpreter := a.interpreter(script)
	if len(interpreter) > 0 {
		interpreter = append(interpreter, a.Spec.InterpreterArgs...)
	}
	if strings.Contains(script, "/") || a.hasFile(script) {
		script = a.inImage("script", script)
	}
	a.command = slices.Concat(interpreter, []string{script}, args)
}

func (a *app) useShell() {
	a.command = shell.Command("sh", a.Spec.Script, a.Spec.Name, a.Spec.Args)
	a.note("script",
		"it runs in sh, not bash; only the first process is told to stop, so the last command needs exec before it")
}

func (a *app) hasFile(name string) bool {
	return ecosystem.IsFile(ecosystem.Absolute(name, a.Spec.Cwd))
}

// interpreter returns the words that go before the script.
func (a *app) interpreter(script string) []string {
	declared := a.Spec.Interpreter
	switch {
	case declared == "none":
		return nil
	case strings.HasPrefix(declared, "node@"):
		a.note("interpreter", "the image's node runs it; build the image on %s", declared)
		return []string{"node"}
	case strings.Contains(declared, "/"):
		return []string{a.inImage("interpreter", declared)}
	case declared != "":
		return []string{declared}
	}
	file := ecosystem.Absolute(script, a.Spec.Cwd)
	if a.hasFile(script) { // A missing script may be a program on PATH, or a file that the build makes.
		if words := launch.Shebang(file); len(words) > 0 {
			words[0] = path.Base(words[0])
			if words[0] == "env" {
				return slices.DeleteFunc(words, func(word string) bool { return word == "-S" })
			}
			return words
		}
	} else if filepath.Ext(script) == "" {
		return nil
	}
	// An image most likely has the last choice, such as python3. sh is skipped, as it cannot run every bash script.
	choices := slices.DeleteFunc(launch.Interpreters(file), func(name string) bool { return name == "sh" })
	return choices[max(len(choices)-1, 0):]
}

// inImage returns a project file's path relative to the app's folder.
// A file outside the project keeps its absolute path.
func (a *app) inImage(key, name string) string {
	file := ecosystem.Absolute(name, a.Spec.Cwd)
	if !within(file, a.Spec.Cwd) && (!within(file, a.Base) || !within(a.Spec.Cwd, a.Base)) {
		a.note(key, "%s is outside the project; the image must have it at that path", file)
		return file
	}
	relative, _ := filepath.Rel(a.Spec.Cwd, file) // Both are absolute.
	if !strings.Contains(relative, "/") {
		return "./" + relative
	}
	return relative
}

// workingDir returns the container's working directory, or nothing for the image's WORKDIR.
func (a *app) workingDir() string {
	relative, _ := filepath.Rel(a.Base, a.Spec.Cwd) // Both are absolute.
	switch {
	case relative == ".":
		return a.options.Workdir
	case !filepath.IsLocal(relative):
		a.note("cwd", "%s is outside the project; the image must have it at that path", a.Spec.Cwd)
		return a.Spec.Cwd
	case a.options.Workdir == "":
		a.note("cwd", "the image is taken to have the project in /app; if not, pass --workdir")
	}
	return path.Join(cmp.Or(a.options.Workdir, "/app"), relative)
}

// notePath warns of a value that contains the project's path on this machine.
// It does not rewrite the value, as only the author knows whether it is a path.
func (a *app) notePath(key, what, value string) {
	if a.Base != a.options.Workdir && a.Base != "/" && strings.Contains(value+"/", a.Base+"/") {
		a.note(key, "%s names a path on this machine; make it relative", what)
	}
}

func within(file, folder string) bool {
	relative, _ := filepath.Rel(folder, file) // Both are absolute.
	return filepath.IsLocal(relative)
}
