package watch

import "github.com/fsnotify/fsnotify"

// Probe opens a queue of events.
func Probe() (string, error) {
	kernel, err := fsnotify.NewWatcher()
	if err != nil {
		return "", err
	}
	return "kqueue takes a descriptor for each file", kernel.Close()
}
