package port

import (
	"slices"

	"gpm/supervisor/internal/fds"
)

// HandOver stops the set for good, and leaves its relays in the store for the next one.
// They are not there for longer, as a daemon's death in the middle of a move would have bytes sent twice.
func (s *Set) HandOver() {
	s.mu.Lock()
	for r := range s.relays {
		if r.splice == nil { // Its connection is still in hand.
			continue
		}
		r.moving.Lock()
		s.letGo(r.conn)
		toServer := s.newKey()
		control(r.server, func(fd int) { report(s.note(client{key: toServer}, record{Role: relayed}, fd)) })
		control(r.client, func(fd int) {
			report(s.note(client{key: s.newKey()}, record{Role: relayed, Server: toServer}, fd))
		})
	}
}

// resumeRelays goes on with those that the last set has handed over.
func (s *Set) resumeRelays() {
	ends := map[string]*socket{}
	s.strays = slices.DeleteFunc(s.strays, func(stray *socket) bool {
		if stray.Role == relayed {
			ends[stray.key] = stray
			s.letGo(client{key: stray.key})
		}
		return stray.Role == relayed
	})
	for key, toClient := range ends {
		if toServer := ends[toClient.Server]; toServer != nil {
			delete(ends, key)
			delete(ends, toServer.key)
			report(s.resumeRelay(toClient.fd, toServer.fd))
		}
	}
	for _, alone := range ends {
		fds.Close(alone.fd)
	}
}

func (s *Set) resumeRelay(toClient, toServer int) error {
	accepted, err := fds.Conn(toClient)
	if err != nil {
		fds.Close(toServer)
		return err
	}
	server, err := fds.Conn(toServer)
	if err != nil {
		accepted.Close()
		return err
	}
	r := s.newRelay(client{})
	r.splice = newSplice(accepted, server)
	go func() {
		defer s.endRelay(r)
		r.run()
	}()
	return nil
}
