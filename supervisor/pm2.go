package supervisor

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"gpm/ipc"
	"gpm/supervisor/internal/process/keeper"
	"gpm/supervisor/internal/process/rundir"
	"gpm/supervisor/internal/sockets/fds"
)

// pm2Key is the keeper's entry for the sockets of PM2's library. No app's key begins with a hyphen.
// The sockets must outlast a daemon, because the library starts a PM2 whenever nothing answers.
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

// PM2Home is the folder of the sockets for PM2's library.
func (s *Supervisor) PM2Home() string { return s.dir.PM2Home() }

// Awake describes every app that is not dormant. A dormant app is saved, and no command has dealt with it yet.
func (s *Supervisor) Awake() []ipc.App { return s.fleet.NonDormant() }

// IsDormant reports whether the app with this name is dormant.
func (s *Supervisor) IsDormant(name string) bool { return s.fleet.IsDormant(name) }

// IDs lists the ids of an app's instances, by index. It returns nil if no app has the name.
func (s *Supervisor) IDs(name string) []int {
	if a, err := s.fleet.One(name); err == nil && a.Name == name {
		return slices.Clone(a.View().IDs)
	}
	return nil
}

// adopt takes the sockets' entry out of the list, and returns the other entries.
func (p *pm2Sockets) adopt(entries []keeper.Entry) []keeper.Entry {
	return slices.DeleteFunc(entries, func(entry keeper.Entry) bool {
		if entry.Key == pm2Key {
			p.files = entry.Files
		}
		return entry.Key == pm2Key
	})
}

// open must run before any app is spawned. The apps run even if open fails, as it does on a full disk.
func (p *pm2Sockets) open(dir *rundir.Dir, client *keeper.Client) {
	if p.files != nil {
		return
	}
	for _, name := range []string{"rpc.sock", "pub.sock"} {
		fd, err := dir.ListenForPM2(name)
		p.err = errors.Join(p.err, err)
		if err == nil {
			p.files = append(p.files, fd)
		}
	}
	if p.err == nil {
		p.err = client.Put(pm2Key, nil, p.files...)
	}
	if p.err != nil {
		fds.Close(p.files...)
	}
}
