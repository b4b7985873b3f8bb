package supervisor

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"gpm/supervisor/internal/child"
	"gpm/supervisor/internal/fds"
	"gpm/supervisor/keeper"
)

// pm2Key is the keeper's entry for the sockets of PM2's library. No app's key begins so.
// They outlast a daemon there, since the library starts a PM2 wherever nothing answers.
const pm2Key = "-pm2/sockets"

type pm2Sockets struct {
	files []int
	err   error
}

// PM2Sockets returns the listeners rpc.sock and pub.sock, which do not block. It may be called once.
func (s *Supervisor) PM2Sockets() (rpc, pub *os.File, _ error) {
	if s.pm2.err != nil {
		return nil, nil, fmt.Errorf("PM2's library cannot reach gpm: %w", s.pm2.err)
	}
	return os.NewFile(uintptr(s.pm2.files[0]), "rpc.sock"), os.NewFile(uintptr(s.pm2.files[1]), "pub.sock"), nil
}

// adopt returns the other entries.
func (p *pm2Sockets) adopt(entries []keeper.Entry) []keeper.Entry {
	return slices.DeleteFunc(entries, func(entry keeper.Entry) bool {
		if entry.Key == pm2Key {
			p.files = entry.Files
		}
		return entry.Key == pm2Key
	})
}

// open comes before any app is spawned. The apps run even if it fails, as on a full disk.
func (p *pm2Sockets) open(parent *child.Parent) {
	if p.files != nil {
		return
	}
	for _, name := range []string{"rpc.sock", "pub.sock"} {
		fd, err := parent.Dir.ListenForPM2(name)
		if p.err = errors.Join(p.err, err); err == nil {
			p.files = append(p.files, fd)
		}
	}
	if p.err == nil {
		p.err = parent.Keeper.Put(pm2Key, nil, p.files...)
	}
	if p.err != nil {
		fds.Close(p.files...)
	}
}
