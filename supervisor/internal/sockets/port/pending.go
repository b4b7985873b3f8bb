package port

import (
	"encoding/json"

	"gpm/supervisor/internal/sockets/fds"
)

// client is a connection that gpm has accepted for an instance. The store holds it too, unless it has no key.
type client struct {
	fd  int
	key string
}

// take accepts a connection through the store, so that the daemon's death cannot lose it.
func (g *group) take(from *socket) (client, error) {
	data, err := json.Marshal(record{Address: g.address, Role: inHand})
	if err != nil {
		return client{}, err
	}
	key := g.set.newKey()
	fd, err := g.set.store.Accept(from.key, key, data)
	return client{fd, key}, err
}

// unstore has the store close its copy of a connection, if it has one.
func (s *Set) unstore(key string) {
	if key != "" {
		logError(s.store.Delete(key))
	}
}

// resumePassing goes on with the connections of a daemon that died, except those that an instance has begun to read.
func (s *Set) resumePassing() {
	for _, stray := range s.strays {
		conn := client{stray.fd, stray.key}
		switch g := s.find(stray.Address); {
		case g != nil && stray.Role == parked:
			parking.Add(1)
			g.park(conn, stray.Until)
		case g != nil && !wasRead(conn.fd):
			g.waiting = append(g.waiting, conn)
		default:
			s.unstore(conn.key)
			fds.Close(conn.fd)
		}
	}
	s.strays = nil
}

// storeRecord stores a socket's record, and with files the socket itself.
func (s *Set) storeRecord(key string, r record, files ...int) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return s.store.Put(key, data, files...)
}
