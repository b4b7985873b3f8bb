package kubernetes

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gpm/cmd/internal/ecosystem"
)

const shellSyntax = "|&;<>()$`\\\"'*?[]{}#~\n"

// interpreters has, of the daemon's choices for each extension, the one that an image most likely has.
var interpreters = map[string]string{
	".js": "node", ".cjs": "node", ".mjs": "node", ".ts": "node", ".mts": "node", ".cts": "node", ".tsx": "bun",
	".py": "python3", ".rb": "ruby", ".php": "php", ".pl": "perl", ".sh": "bash",
}

// findCommand reads a script as the daemon does, but leaves it to the image's PATH to find programs.
func (a *app) findCommand() {
	script, args := a.Spec.Script, []string(a.Spec.Args)
	for _, arg := range slices.Concat(args, a.Spec.InterpreterArgs) {
		a.notePath("args", arg, arg)
	}
	if words := strings.Fields(script); len(words) > 1 && !a.hasFile(script) {
		a.notePath("script", "it", script)
		if strings.ContainsAny(script, shellSyntax) || strings.Contains(words[0], "=") || words[0] == "exec" {
			a.useShell()
			return
		}
		script, args = words[0], slices.Concat(words[1:], args)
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
	a.command = []string{"sh", "-c", a.Spec.Script}
	if len(a.Spec.Args) > 0 {
		a.command = append([]string{"sh", "-c", a.Spec.Script + ` "$@"`, a.Spec.Name}, a.Spec.Args...)
	}
	a.note("script", "it runs in sh, not bash; only the first process is told to stop, so the last command needs exec before it")
}

func (a *app) hasFile(name string) bool {
	return ecosystem.IsFile(ecosystem.Absolute(name, a.Spec.Cwd))
}

// interpreter returns the words that go before the script.
func (a *app) interpreter(script string) []string {
	switch declared := a.Spec.Interpreter; {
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
	line := a.firstLine(script)
	command, hasShebang := strings.CutPrefix(strings.TrimPrefix(line, "\uFEFF"), "#!")
	words := strings.Fields(command)
	if len(words) > 0 && path.Base(words[0]) == "env" {
		words = slices.DeleteFunc(words[1:], func(word string) bool { return word == "-S" })
	}
	switch extension := strings.ToLower(filepath.Ext(script)); {
	case hasShebang && len(words) > 0 && (words[0][0] == '-' || strings.Contains(words[0], "=")):
		return append([]string{"env"}, words...)
	case hasShebang && len(words) > 0:
		return append([]string{path.Base(words[0])}, words[1:]...)
	case extension == "" && line != "" && !strings.ContainsRune(line, 0): // as in PM2
		return []string{"node"}
	default:
		return strings.Fields(interpreters[extension])
	}
}

// firstLine is empty for a program on PATH, and for a file that the build has yet to make.
func (a *app) firstLine(script string) string {
	if !a.hasFile(script) {
		return ""
	}
	file, err := os.Open(ecosystem.Absolute(script, a.Spec.Cwd))
	if err != nil {
		return ""
	}
	defer file.Close()
	line, _ := bufio.NewReader(io.LimitReader(file, 256)).ReadString('\n') // It need not end.
	return line
}

// inImage gives a file of the project's from the app's folder. Any other stays where it is.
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

// workingDir is empty for the image's own.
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

// notePath leaves the text as it is: only its author knows whether it is a path.
func (a *app) notePath(key, what, value string) {
	if a.Base != a.options.Workdir && a.Base != "/" && strings.Contains(value+"/", a.Base+"/") {
		a.note(key, "%s names a path on this machine; make it relative", what)
	}
}

func within(file, folder string) bool {
	relative, _ := filepath.Rel(folder, file) // Both are absolute.
	return filepath.IsLocal(relative)
}
