// Package launcher tells an app's server from the programs that only start it, such as npm, tsx and cross-env.
//
// A launcher passes signals on, so one sent to the whole tree would reach the server twice.
package launcher

import (
	"path/filepath"
	"slices"
	"strings"
)

// Process is what is known of one member of an instance's tree.
type Process struct {
	PID, Parent int
	Args        []string
	Listens     bool
	// Inherits is set if the process writes to its parent's standard output, and has no message channel to the parent.
	Inherits bool
}

// Tree is the processes of an instance.
type Tree []Process

var (
	known = []string{
		"npm", "npx", "yarn", "pnpm", "corepack", "tsx", "cross-env", "dotenv", "dotenv-cli", "dotenvx",
		"env-cmd", "nodemon", "ts-node-dev", "babel-node", "concurrently", "npm-run-all", "run-p", "run-s",
		"tini", "dumb-init", "uv", "sudo",
	}
	// A script's trap is its own clean-up, so a shell gets the signal as it does from a terminal.
	shells = []string{"sh", "bash", "dash", "ash", "zsh"}
)

func (p Process) program() string {
	if len(p.Args) == 0 {
		return ""
	}
	title, _, _ := strings.Cut(filepath.Base(p.Args[0]), " ") // npm names itself "npm start".
	return title
}

func (p Process) isNode() bool { return p.program() == "node" || p.program() == "nodejs" }

func (p Process) isKnown() bool {
	if p.program() == "bun" { // Bun runs a file itself, and launches only a package's script.
		return !slices.ContainsFunc(p.Args[1:], func(arg string) bool { return filepath.Ext(arg) != "" })
	} else if !p.isNode() {
		return slices.Contains(known, p.program())
	}
	if len(p.Args) < 2 {
		return false
	}
	script := p.Args[1]
	name, _, _ := strings.Cut(filepath.Base(script), ".")
	return slices.ContainsFunc(known, func(launcher string) bool {
		return name == launcher && filepath.Ext(script) == "" || strings.Contains(script, "node_modules/"+launcher+"/")
	})
}

// names reports whether the process was told what its child runs. An app chooses its helpers itself.
func (p Process) names(child Process) bool {
	return len(p.Args) > 2 && slices.ContainsFunc(p.Args[2:], func(given string) bool {
		runs := func(arg string) bool { return filepath.Base(arg) == filepath.Base(given) }
		return filepath.Ext(given) != "" && slices.ContainsFunc(child.Args[1:], runs)
	})
}

func (t Tree) children(pid int) Tree {
	return slices.DeleteFunc(slices.Clone(t), func(p Process) bool { return p.Parent != pid })
}

// Below returns the descendants of a process.
func (t Tree) Below(pid int) (below Tree) {
	for _, child := range t.children(pid) {
		below = append(append(below, child), t.Below(child.PID)...)
	}
	return below
}

// Launches reports whether a process only waits for what it has started.
func (t Tree) Launches(p Process) bool {
	children := t.children(p.PID)
	switch {
	case len(children) == 0 || p.Listens || slices.Contains(shells, p.program()):
		return false
	case p.isKnown():
		return true
	case len(children) > 1 || !children[0].Inherits:
		return false
	}
	listens := func(q Process) bool { return q.Listens }
	return p.isNode() && children[0].isNode() && p.names(children[0]) || slices.ContainsFunc(t.Below(p.PID), listens)
}

// Servers returns the pids of the app itself below a process: the first that listen,
// or else the first that is no wrapper.
func (t Tree) Servers(root int) []int {
	i := slices.IndexFunc(t, func(p Process) bool { return p.PID == root })
	if i < 0 {
		return nil
	}
	p, children := t[i], t.children(root)
	leading := slices.DeleteFunc(slices.Clone(children), func(child Process) bool {
		return !child.Listens && !slices.ContainsFunc(t.Below(child.PID), func(q Process) bool { return q.Listens })
	})
	if len(leading) == 0 && (t.Launches(p) || slices.Contains(shells, p.program()) && slices.Contains(p.Args, "-c")) {
		leading = slices.DeleteFunc(children, func(child Process) bool { return !child.Inherits && !child.isNode() })
	}
	if p.Listens || len(leading) == 0 {
		return []int{root}
	}
	var servers []int
	for _, child := range leading {
		servers = append(servers, t.Servers(child.PID)...)
	}
	return servers
}

// IsShell reports whether the process is a POSIX shell.
func (p Process) IsShell() bool { return slices.Contains(shells, p.program()) }
