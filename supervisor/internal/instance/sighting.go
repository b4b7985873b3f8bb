package instance

import (
	"slices"
	"sync"
	"time"

	"gpm/supervisor/internal/node/preload"
	"gpm/supervisor/internal/process/proc"
	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/port"
)

// sighting is where a tree was last seen to listen. That holds until a process or one of the machine's listeners
// comes or goes, so a report need not read every descriptor of a busy server. It is safe for concurrent use.
type sighting struct {
	mu        sync.Mutex
	mark      uint64
	tree      []proc.Process
	addresses []addr.Address
	expires   time.Time
}

// A listener may also pass from one tree to another, which nothing shows.
const sightingLife = 30 * time.Second

func (s *sighting) bound(tree []proc.Process, index int, survey *port.Survey) []addr.Address {
	s.mu.Lock()
	defer s.mu.Unlock()
	samePID := func(a, b proc.Process) bool { return a.PID == b.PID }
	if survey.Mark() == s.mark && slices.EqualFunc(tree, s.tree, samePID) && time.Now().Before(s.expires) {
		return slices.Clone(s.addresses)
	}
	listening, hidden := survey.Listening(tree)
	s.mark, s.tree, s.addresses = survey.Mark(), tree, preload.WithoutInspector(listening, index, tree)
	if s.expires = time.Now(); !hidden {
		s.expires = s.expires.Add(sightingLife)
	}
	return slices.Clone(s.addresses)
}
