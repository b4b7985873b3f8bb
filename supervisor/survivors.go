package supervisor

import (
	"log"
	"os"
	"slices"
	"sync"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/instance"
	"gpm/supervisor/internal/process/cgroup"
	"gpm/supervisor/internal/process/keeper"
	"gpm/supervisor/internal/process/kill"
	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/process/rundir"
	"gpm/supervisor/internal/store"
)

// Abandoned reports whether a keeper has run in home since the machine started, and has not quit.
// The caller must know that neither a keeper nor a daemon still runs.
func Abandoned(home string) bool {
	return slices.ContainsFunc(keeper.ReadLedger(home), keeper.LedgerLine.OfThisBoot)
}

// leftByKeeper lists the ledger's lines of processes that this keeper does not hold.
// Where a held process has the pid of an old line, the keeper has overwritten that line.
func leftByKeeper(dir *rundir.Dir, held []keeper.Entry) []keeper.LedgerLine {
	own := map[int]bool{dir.KeeperPID: true}
	for _, entry := range held {
		own[entry.Root.PID] = true
	}
	return keeper.LedgerBesides(dir.Home, own)
}

func keysOf(entries []keeper.Entry) (keys []string) {
	for _, entry := range entries {
		if entry.Root.PID != 0 {
			keys = append(keys, entry.Key)
		}
	}
	return keys
}

func orphanedTags(entries []keeper.Entry) map[uint64]bool {
	tags := map[uint64]bool{}
	for _, entry := range entries {
		if entry.Orphan != nil {
			tags[entry.Root.Tag] = true
		}
	}
	return tags
}

// stopSurvivors stops the processes that are left when the keeper and the daemon were both killed.
// Nobody can adopt those processes, as their pipes and sockets have closed. It reports whether both were killed.
func (s *Supervisor) stopSurvivors(lines []keeper.LedgerLine, groups []cgroup.Group) (killed bool) {
	orphans := new(proc.Scanner)
	var stops sync.WaitGroup
	for _, line := range lines {
		if line.OfThisBoot() && line.Key != keeper.OwnKey {
			stops.Go(func() { stopTree(orphans, line, s.fleet.SpecOf(store.OwnerOf(line.Key))) })
		}
	}
	stops.Wait()
	for _, group := range groups {
		if err := group.Remove(); err != nil {
			log.Printf("daemon: %v", err)
		}
	}
	for _, line := range lines {
		keeper.StrikeFromLedger(s.dir.Home, line.PID)
	}
	killed = slices.ContainsFunc(lines, keeper.LedgerLine.OfThisBoot)
	if killed {
		log.Print("daemon: the last keeper was killed with its daemon; their apps are stopped, and start again")
	}
	return killed
}

func stopTree(scanner *proc.Scanner, line keeper.LedgerLine, spec ipc.Spec) {
	root := line.Root
	if !line.Lives() { // The pid may belong to another process by now. The descendants still have the tag.
		root.PID = -1
	}
	// If a survivor ran the command that has started gpm, then gpm is part of the survivor's tree.
	spared := func(p proc.Process) bool { return p.Zombie || p.PID == os.Getpid() || p.PID == os.Getppid() }
	var relay kill.Relay
	ladder := kill.Ladder{
		Find: func() ([]proc.Process, error) {
			tree, err := scanner.Tree(root)
			return slices.DeleteFunc(tree, spared), err
		},
		Ask:      func(tree []proc.Process) { relay.Begin(instance.PlanForSurvivors(&spec, tree, root.PID), tree) },
		Follow:   relay.Follow,
		Deadline: time.Now().Add(spec.LongestKillTimeout()),
	}
	if !ladder.Run() {
		log.Printf("daemon: pid %d, which a killed keeper has left, outlasts SIGKILL", line.PID)
	}
}
