package port

import "os"

// ChmodSocket changes the mode of a socket's file. On macOS, the app's user is the daemon's own.
func ChmodSocket(path string, mode os.FileMode) error { return os.Chmod(path, mode) }
