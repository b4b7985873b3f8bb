package proc

import "slices"

// Session returns the process's session, or its process group on a system that lists no sessions.
func (p Process) Session() int { return p.family }

// Forked reports whether the process has executed no program since its fork.
func (p Process) Forked() bool { return p.forked }

// Before reports whether the process began before the other.
func (p Process) Before(other Process) bool {
	return p.started < other.started || p.started == other.started && p.PID < other.PID
}

// ancestry returns the line of processes that leads to a pid, from a child of the given ancestor.
// If the process does not descend from that ancestor, the line begins at the first process that can be read.
func ancestry(pid, ancestor int) (line []Process) {
	for pid > 1 && pid != ancestor {
		p, lives := Find(pid)
		if !lives {
			break
		}
		line = append(line, p)
		pid = p.Parent
	}
	slices.Reverse(line)
	return line
}

// Branch is some processes and all their descendants. A member stays a member when its parent exits.
// The zero value is empty. It is not safe for concurrent use.
type Branch struct {
	started  map[int]uint64 // each member's start time, as its pid may be reused
	sessions map[int]bool
}

// Add makes a process a member.
func (b *Branch) Add(p Process) {
	if b.started == nil {
		b.started = map[int]uint64{}
	}
	b.started[p.PID] = p.started
}

// AddSession makes a member of every process in a session.
func (b *Branch) AddSession(session int) {
	if b.sessions == nil {
		b.sessions = map[int]bool{}
	}
	b.sessions[session] = true
}

func (b *Branch) has(p Process) bool {
	started, known := b.started[p.PID]
	return known && started == p.started || b.sessions[p.family]
}

// Split separates the members from the rest, and takes in the processes that members have started.
func (b *Branch) Split(processes []Process) (members, rest []Process) {
	inside := map[int]bool{}
	for rest = processes; ; {
		var outside []Process
		for _, p := range rest {
			if b.has(p) || inside[p.Parent] {
				b.Add(p)
				inside[p.PID] = true
				members = append(members, p)
			} else {
				outside = append(outside, p)
			}
		}
		if len(outside) == len(rest) {
			return members, outside
		}
		rest = outside
	}
}
