package revision

import "syscall"

// Account is the user and the groups that an app runs as.
type Account struct {
	syscall.Credential
	Name string `json:"Name"` // empty for a number that the user database lacks
	Home string `json:"Home"` // empty for a number that the user database lacks
}

// Credential returns the app's user and groups, or nil if the app runs as the daemon's user.
func (r *Revision) Credential() *syscall.Credential {
	if r.Account == nil {
		return nil
	}
	return &r.Account.Credential
}
