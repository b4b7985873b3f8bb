package revision

import "syscall"

// Account is whom an app runs as.
type Account struct {
	syscall.Credential
	Name string `json:"Name"` // empty for a number that the user database lacks
	Home string `json:"Home"` // empty for a number that the user database lacks
}

// Credential is nil for the daemon's own.
func (r *Revision) Credential() *syscall.Credential {
	if r.Account == nil {
		return nil
	}
	return &r.Account.Credential
}
