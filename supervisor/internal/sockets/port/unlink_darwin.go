package port

import "errors"

// watchUnlink fails, as kqueue cannot watch the file of a socket.
func watchUnlink(string, func()) (stop func(), _ error) { return nil, errors.ErrUnsupported }
