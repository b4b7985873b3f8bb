package launcher

import "slices"

// clients call gpm for a script, and are never the app.
var clients = []string{"gpm", "pm2", "curl"}

// Ancestor is one of the processes that lead to a caller of gpm.
type Ancestor struct {
	Process
	// Binds is set if the process is the first process of its tree to hold one of the sockets that the tree listens on.
	Binds bool
	// Forked is set if the process has executed no program since its fork.
	Forked bool
}

// ScriptStart tells an app's own processes from a script that the app has started.
// The line leads to a caller of gpm, from the instance's first process or from an orphan.
// The result is the index at which the script begins. It is len(line) if the app itself is the caller.
func ScriptStart(line []Ancestor, root int) int {
	app := -1
	if line[0].PID == root {
		app = firstProgram(line)
	}
	for i, p := range line {
		if p.Binds {
			app = max(app, i)
		}
	}
	for app >= 0 && app+1 < len(line) && line[app+1].worksFor(line[app]) {
		app++
	}
	return app + 1
}

// firstProgram finds the app behind its launchers and shells.
func firstProgram(line []Ancestor) int {
	program := slices.IndexFunc(line, func(p Ancestor) bool { return !p.isShell() && !p.isKnown() })
	if program >= 0 && !slices.Contains(clients, line[program].program()) {
		return program
	}
	// Only shells lead to the caller, so the app is the first of them that runs a file.
	runsFile := func(p Ancestor) bool { return p.isShell() && !slices.Contains(p.Args, "-c") }
	return max(slices.IndexFunc(line, runsFile), 0)
}

// worksFor reports whether a process is a worker of its parent's, or the program that its parent was told to run.
func (p Ancestor) worksFor(parent Ancestor) bool {
	switch {
	case parent.isShell():
		return false
	case p.Forked || slices.Equal(p.Args, parent.Args):
		return true
	}
	return parent.isNode() && p.isNode() && p.Inherits && parent.names(p.Process)
}

func (p Process) isShell() bool { return slices.Contains(shells, p.program()) }
