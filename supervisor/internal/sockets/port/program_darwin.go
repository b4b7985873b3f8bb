package port

import (
	"errors"

	"gpm/supervisor/internal/sockets/addr"
)

// On macOS every group is one shared socket, so none of these is called.
const canSteer = false

func attachProgram(int, routing) error                            { return errors.ErrUnsupported }
func listeners() (map[uint64]struct{ local addr.Address }, error) { return nil, errors.ErrUnsupported }
func halfOpen(addr.Address) (map[uint64]bool, error)              { return nil, errors.ErrUnsupported }
