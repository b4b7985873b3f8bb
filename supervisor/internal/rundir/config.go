package rundir

import (
	"encoding/json"
	"fmt"
	"os"
	"sync"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
	"gpm/supervisor/internal/store"
)

// Config is an app's $GPM_CONFIG: a file for each user whom it runs as. It is safe for concurrent use.
type Config struct {
	dir *Dir
	app store.Key

	mu     sync.Mutex
	values ipc.Values
	users  map[string]*revision.Account // by path
}

// Config writes nothing yet.
func (d *Dir) Config(app store.Key, values ipc.Values) *Config {
	users := map[string]*revision.Account{d.Path(nil, app, "json"): nil}
	return &Config{dir: d, app: app, values: values, users: users}
}

// For returns a user's file, which is up to date from now on.
func (c *Config) For(user *revision.Account) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	path := c.dir.Path(nil, c.app, "json")
	if user != nil {
		path = c.dir.Path(user, c.app, fmt.Sprint(user.Uid, ".json"))
	}
	c.users[path] = user
	return path, c.write(path)
}

// Set replaces each file.
func (c *Config) Set(values ipc.Values) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values = values
	for path := range c.users {
		if err := c.write(path); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) write(path string) error {
	data := []byte("{}")
	if len(c.values) > 0 {
		data, _ = json.Marshal(c.values) // They have been decoded.
	}
	if err := c.dir.Write(c.users[path], path, append(data, '\n')); err != nil {
		return fmt.Errorf("cannot write $GPM_CONFIG: %w", err)
	}
	return nil
}

// Remove deletes them all.
func (c *Config) Remove() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for path := range c.users {
		_ = os.Remove(path) // There is none unless a process has run.
	}
}
