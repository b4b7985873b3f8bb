package handoff

// Install fails: macOS has no seccomp.
func Install(int, bool) error { return unavailable("it needs Linux") }

// Forbidden is nil: macOS has no Yama.
func Forbidden() error { return nil }

// Listener is never made on macOS, as Install sends none.
type Listener struct{}

// NewListener is never called on macOS.
func NewListener(int, Stage, bool) *Listener { return nil }

// Close is never called on macOS.
func (*Listener) Close() error { return nil }

// Serve is never called on macOS.
func (*Listener) Serve(func(*Call)) {}

// Answer is never called on macOS.
func (*Listener) Answer(*Call, Answer, int) {}

// FD is never called on macOS.
func (*Listener) FD() int { return -1 }

// Pause is never called on macOS.
func (*Listener) Pause(bool) {}

// Rewatch is never called on macOS.
func Rewatch([]string) error { return nil }
