package port

import "errors"

// tripwire cannot be set on macOS.
type tripwire struct{}

// setTripwire fails.
func setTripwire(int) (*tripwire, error) { return nil, errors.ErrUnsupported }

// Tripped is never called.
func (*tripwire) Tripped() bool { return false }

// Remove has nothing to do.
func (*tripwire) Remove() {}
