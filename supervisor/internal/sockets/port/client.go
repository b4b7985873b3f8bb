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

func (g *group) take(from *socket) (conn client, err error) {
	data, err := json.Marshal(record{Address: g.address, Role: inHand})
	if conn.key = g.set.newKey(); err == nil {
		conn.fd, err = g.set.store.Accept(from.key, conn.key, data)
	}
	return conn, err
}

func (s *Set) letGo(key string) {
	if key != "" {
		report(s.store.Delete(key))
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
			s.letGo(conn.key)
			fds.Close(conn.fd)
		}
	}
	s.strays = nil
}

// note stores a connection's record, and with files the connection itself.
func (s *Set) note(key string, r record, files ...int) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return s.store.Put(key, data, files...)
}
