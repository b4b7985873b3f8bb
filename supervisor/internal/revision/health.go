package revision

// Health is a health check: a request or a command, or neither.
type Health struct {
	URL     string `json:"URL,omitempty"`
	Port    uint16 `json:"Port,omitempty"` // chooses among an instance's ports
	Command string `json:"Command,omitempty"`
}

// Checked reports whether the app has a health check.
func (r *Revision) Checked() bool { return r.Health.URL != "" || r.Health.Command != "" }
