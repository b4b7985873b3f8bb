package supervisor

import (
	"log"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"gpm/ipc"
	"gpm/supervisor/internal/ledger"
	"gpm/supervisor/internal/proc"
	"gpm/supervisor/keeper"
)

// Abandoned reports whether a keeper has run in home since the machine started, and not quit. Whether it still runs is the caller's to know.
func Abandoned(home string) bool {
	return slices.ContainsFunc(ledger.Read(home), ledger.Line.OfThisBoot)
}

// leftByKeeper lists the ledger's lines that are not this keeper's.
func (s *Supervisor) leftByKeeper(held []keeper.Entry) []ledger.Line {
	own := map[int]bool{s.keeperPID: true}
	for _, entry := range held {
		own[entry.Root.PID] = true
	}
	return slices.DeleteFunc(ledger.Read(s.home), func(line ledger.Line) bool { return own[line.PID] && line.OfThisBoot() })
}

// stopSurvivors ends what a killed keeper has left, which nobody can adopt. It reports whether there was such a keeper.
func (s *Supervisor) stopSurvivors(lines []ledger.Line) (killed bool) {
	orphans := new(proc.Scanner)
	var stops sync.WaitGroup
	for _, line := range lines {
		spec := ipc.DefaultSpec()
		if a := s.keyed(line.Key); a != nil {
			spec = a.view.Load().revision.Spec
		}
		if line.OfThisBoot() && line.Key != ledger.KeeperKey {
			stops.Go(func() { stopTree(orphans, line, &spec) })
		}
	}
	stops.Wait()
	for _, line := range lines {
		ledger.Strike(s.home, line.PID)
	}
	if killed = slices.ContainsFunc(lines, ledger.Line.OfThisBoot); killed {
		log.Print("daemon: the last keeper was killed; its apps are stopped, and start again")
	}
	return killed
}

func stopTree(scanner *proc.Scanner, line ledger.Line, spec *ipc.Spec) {
	root := line.Root
	if !line.Lives() { // Its pid may be a stranger's, but its descendants have its tag.
		root.PID = -1
	}
	deadline := time.Now().Add(time.Duration(spec.KillTimeout))
	for signal := syscall.Signal(spec.KillSignal); time.Since(deadline) < unkillableAfter; signal = 0 {
		tree, err := scanner.Tree(root)
		// gpm descends from a survivor if that ran the command which has started it.
		spared := func(p proc.Process) bool { return p.Zombie || p.PID == os.Getpid() || p.PID == os.Getppid() }
		if tree = slices.DeleteFunc(tree, spared); err == nil && len(tree) == 0 {
			return
		} else if time.Now().After(deadline) {
			signal = syscall.SIGKILL
		}
		for _, member := range tree {
			_ = syscall.Kill(member.PID, signal) // Whatever stays is in the next scan.
		}
		time.Sleep(5 * time.Millisecond)
	}
	log.Printf("daemon: pid %d, which a killed keeper has left, outlasts SIGKILL", line.PID)
}
