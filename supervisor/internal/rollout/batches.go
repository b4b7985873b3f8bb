package rollout

import (
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/model"
)

// batches splits slots into batches. The first slot is a batch of its own, so that a bad release costs one process.
func (r *rollout) batches(all slots) []slots {
	size := int(r.next.Spec.Parallel)
	switch {
	case len(all) == 0:
		return nil
	case r.next.Spec.Parallel == ipc.AllAtOnce || r.changesMode():
		return []slots{all}
	case size == 0:
		size = max(len(r.slots)/4, 1)
	}
	return slices.AppendSeq([]slots{all[:1]}, slices.Chunk(all[1:], size))
}

// canOverlap reports whether a newcomer may run beside its predecessor.
func (r *rollout) canOverlap() bool { return r.next.Spec.Clustered() && !r.changesMode() }

func (r *rollout) changesMode() bool {
	return r.app.Processes.Any(func(p *model.Process) bool { return p.Revision.Mode() != r.next.Mode() })
}

// slotsAndSurplus returns the rollout's slots, and the slots that a lower count removes.
func (r *rollout) slotsAndSurplus() slots { return slices.Concat(r.slots, r.app.Slots[r.count:]) }
