package port

import (
	"slices"

	"gpm/supervisor/internal/sockets/fds"
)

// HandOver leaves the set's relays in the store for the next daemon. It keeps every lock, so that nothing moves again.
// Relays are stored only now, as a daemon's death in the middle of a copy would have bytes sent twice.
func (s *Set) HandOver() {
	s.mu.Lock()
	for r := range s.relays {
		if r.splice == nil { // The relay's client is still in hand.
			continue
		}
		r.moving.Lock()
		s.unstore(r.inHand)
		ofClient := record{Role: relayed, Server: s.newKey(), Answered: r.answered.Load()}
		control(r.server, func(fd int) { logError(s.storeRecord(ofClient.Server, record{Role: relayed}, fd)) })
		control(r.client, func(fd int) { logError(s.storeRecord(s.newKey(), ofClient, fd)) })
	}
}

// resumeRelays goes on with the relays that the last daemon has handed over.
func (s *Set) resumeRelays() {
	ends := map[string]*socket{}
	s.strays = slices.DeleteFunc(s.strays, func(stray *socket) bool {
		if stray.Role == relayed {
			ends[stray.key] = stray
			s.unstore(stray.key)
		}
		return stray.Role == relayed
	})
	for key, toClient := range ends {
		if toServer := ends[toClient.Server]; toServer != nil {
			delete(ends, key)
			delete(ends, toServer.key)
			logError(s.resumeRelay(toClient, toServer))
		}
	}
	for _, alone := range ends {
		fds.Close(alone.fd)
	}
}

func (s *Set) resumeRelay(toClient, toServer *socket) error {
	accepted, err := fds.Conn(toClient.fd)
	if err != nil {
		fds.Close(toServer.fd)
		return err
	}
	server, err := fds.Conn(toServer.fd)
	if err != nil {
		accepted.Close()
		return err
	}
	r := s.newRelay("")
	r.splice = newSplice(accepted, server)
	r.answered.Store(toClient.Answered)
	go func() {
		defer s.endRelay(r)
		r.run()
	}()
	return nil
}
