package port

import (
	"encoding/binary"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// unlinks is the daemon's one inotify instance for socket files. A user may have only 128 instances.
var unlinks struct {
	sync.Mutex
	fd       int
	watchers map[int]func() // by watch descriptor; nil until the instance is open
}

// watchUnlink calls notify, from another goroutine, whenever a file loses or gains a name.
func watchUnlink(path string, notify func()) (stop func(), _ error) {
	unlinks.Lock()
	defer unlinks.Unlock()
	if unlinks.watchers == nil {
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
		if err != nil {
			return nil, err
		}
		unlinks.fd = fd
		unlinks.watchers = map[int]func(){}
		go readUnlinks(os.NewFile(uintptr(fd), "inotify"))
	}
	// The count of links is an attribute of the file.
	id, err := unix.InotifyAddWatch(unlinks.fd, path, unix.IN_ATTRIB|unix.IN_MOVE_SELF|unix.IN_DONT_FOLLOW)
	if err != nil {
		return nil, err
	}
	unlinks.watchers[id] = notify
	return func() {
		unlinks.Lock()
		defer unlinks.Unlock()
		delete(unlinks.watchers, id)
		_, _ = unix.InotifyRmWatch(unlinks.fd, uint32(id)) // The watch has ended already if the file has gone.
	}, nil
}

func readUnlinks(inotify *os.File) {
	buffer := make([]byte, 4096)
	for {
		n, err := inotify.Read(buffer)
		if err != nil {
			logError(err)
			return
		}
		for events := buffer[:n]; len(events) >= unix.SizeofInotifyEvent; {
			id, nameLength := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[12:])
			events = events[unix.SizeofInotifyEvent+nameLength:]
			unlinks.Lock()
			notify := unlinks.watchers[int(id)]
			unlinks.Unlock()
			if notify != nil {
				go notify() // A set that is busy must not hold up the others.
			}
		}
	}
}
