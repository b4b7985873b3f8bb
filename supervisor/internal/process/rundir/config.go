package rundir

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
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
	users  []*revision.Account
}

// Config returns the $GPM_CONFIG of an app. It writes no file yet.
func (d *Dir) Config(app store.Key, values ipc.Values) *Config {
	return &Config{dir: d, app: app, values: values, users: []*revision.Account{nil}}
}

// For returns a user's file, which is up to date from now on.
func (c *Config) For(user *revision.Account) (string, error) {
	c.Include(user)
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.path(user), c.write(user)
}

// Include has each later Set write a user's file.
func (c *Config) Include(user *revision.Account) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isSame := func(known *revision.Account) bool { return known == user || c.path(known) == c.path(user) }
	if !slices.ContainsFunc(c.users, isSame) {
		c.users = append(c.users, user)
	}
}

// Exclude removes a user's file unless the app still runs as that user, so that a former user gets no later values.
func (c *Config) Exclude(user *revision.Account, runsAs func(*revision.Account) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if runsAs(user) {
		return
	}
	c.users = slices.DeleteFunc(c.users, func(known *revision.Account) bool { return c.path(known) == c.path(user) })
	_ = os.Remove(c.path(user)) // There is none unless a process has run.
}

func (c *Config) path(user *revision.Account) string {
	if user == nil {
		return c.dir.Path(nil, c.app, "json")
	}
	return c.dir.Path(user, c.app, fmt.Sprint(user.Uid, ".json"))
}

// Set replaces each file.
func (c *Config) Set(values ipc.Values) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.values = values
	for _, user := range c.users {
		if err := c.write(user); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) write(user *revision.Account) error {
	data := []byte("{}")
	if len(c.values) > 0 {
		data, _ = json.Marshal(c.values) // They have been decoded.
	}
	if err := c.dir.Write(user, c.path(user), append(data, '\n')); err != nil {
		return fmt.Errorf("cannot write $GPM_CONFIG: %w", err)
	}
	return nil
}

// Remove deletes the file of every user.
func (c *Config) Remove() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, user := range c.users {
		_ = os.Remove(c.path(user)) // There is none unless a process has run.
	}
}
