package tripwire

import "errors"

// Wire cannot be set on macOS.
type Wire struct{}

// Set fails.
func Set(int) (*Wire, error) { return nil, errors.ErrUnsupported }

// Tripped is never called.
func (*Wire) Tripped() bool { return false }

// Remove has nothing to do.
func (*Wire) Remove() {}
