package port

import (
	"encoding/json"

	"gpm/supervisor/internal/fds"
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

func (s *Set) letGo(conn client) {
	if conn.key != "" {
		report(s.store.Delete(conn.key))
	}
}

// resumePassing goes on with the connections of a daemon that died, except those that an instance has begun to read.
func (s *Set) resumePassing() {
	for _, stray := range s.strays {
		conn := client{stray.fd, stray.key}
		if g := s.find(stray.Address); g != nil && !wasRead(conn.fd) {
			g.waiting = append(g.waiting, conn)
		} else {
			s.letGo(conn)
			fds.Close(conn.fd)
		}
	}
	s.strays = nil
}
