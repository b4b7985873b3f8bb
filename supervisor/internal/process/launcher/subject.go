package launcher

import "slices"

// Subject returns the one process that is most likely to do the app's work: its first server,
// or if that is a shell script, what the script runs.
func (t Tree) Subject(root int) int {
	servers := t.Servers(root)
	if len(servers) == 0 {
		return root
	}
	p := t[slices.IndexFunc(t, func(p Process) bool { return p.PID == servers[0] })]
	children := t.children(p.PID)
	if len(children) == 0 || !slices.Contains(shells, p.program()) {
		return p.PID
	}
	return t.Subject(children[max(slices.IndexFunc(children, Process.isNode), 0)].PID)
}
