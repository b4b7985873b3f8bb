package fleet

import (
	"log"
	"sync"

	"gpm/ipc"
)

// storeFaults holds the faults in the saved files until the next command reports them. It is safe for concurrent use.
type storeFaults struct {
	mu     sync.Mutex
	faults []error
}

// note logs and keeps each fault that is not nil.
func (d *storeFaults) note(faults ...error) {
	for _, fault := range faults {
		if fault != nil {
			log.Print(fault)
			d.mu.Lock()
			d.faults = append(d.faults, fault)
			d.mu.Unlock()
		}
	}
}

// report returns the faults as the failures of a resurrect. For any other verb, it sends the faults as warnings.
func (d *storeFaults) report(verb ipc.Verb, report func(ipc.Progress)) (failures []*ipc.Error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, fault := range d.faults {
		if verb == ipc.Resurrect {
			failures = append(failures, &ipc.Error{Message: fault.Error()})
		} else {
			report(ipc.Progress{App: "gpm", Warning: true, Message: fault.Error()})
		}
	}
	d.faults = nil
	return failures
}
