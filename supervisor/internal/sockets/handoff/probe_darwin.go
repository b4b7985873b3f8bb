package handoff

// Probe fails as Install does.
func Probe(string) error { return Install(-1, false) }

// Probed fails as Install does.
func Probed([]string) error { return Install(-1, false) }
