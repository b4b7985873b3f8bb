package account

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"gpm/ipc"
)

// Opening a FIFO without O_NONBLOCK waits for a writer.
const readFlags = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY

// errUntrusted means that the user may not read a file, and could have chosen where its path leads.
var errUntrusted = errors.New("the app's user may not read it")

// step is one name on the way to a file.
type step struct {
	path          string
	folder, entry fs.FileInfo
}

// rule returns an error for a step that root must not take for a user.
type rule func(s step, uid uint32) error

// ReadFile reads a file that an app's settings name. It checks the file's type and size,
// so a FIFO or a device hangs nothing.
//
// A root daemon also reads for apps that have another user. That user may be able to write the app's folder,
// and must not be able to choose which of root's files the daemon reads.
//
// ReadFile is for a file whose content gpm does not publish, such as a key.
// The file may be closed to the user, unless a link of the user's leads to it. A nil user is the daemon's own.
func ReadFile(path string, user *syscall.Credential, limit ipc.Size) ([]byte, error) {
	return read(path, user, limit, func() (*os.File, error) { return openStepwise(path, user.Uid, refuseUsersLinks) })
}

// ReadPublicFile is for a file that gpm shows to anybody.
// The file may be closed to the user only if the user can rename nothing on the way to it.
// The path may have been resolved from cwd, the app's declared folder, so no link of the user's may lead there.
func ReadPublicFile(path, cwd string, user *syscall.Credential, limit ipc.Size) ([]byte, error) {
	return read(path, user, limit, func() (*os.File, error) {
		folder, err := openStepwise(cwd, user.Uid, refuseUsersLinks)
		if err != nil {
			return nil, err
		}
		folder.Close()
		return openStepwise(path, user.Uid, refuseUsersFolders)
	})
}

// read calls openAsRoot only for a file that the user may not read.
func read(path string, user *syscall.Credential, limit ipc.Size, openAsRoot func() (*os.File, error)) ([]byte, error) {
	var file *os.File
	err := Do(user, func() (err error) {
		file, err = os.OpenFile(path, readFlags, 0)
		return err
	})
	if user != nil && errors.Is(err, fs.ErrPermission) {
		file, err = openAsRoot()
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()

	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > int(limit) {
		return nil, fmt.Errorf("%s is over %s", path, limit)
	}
	return data, err
}

func refuseUsersLinks(s step, uid uint32) error {
	if s.entry.Mode().Type() == fs.ModeSymlink && statOf(s.entry).Uid == uid {
		return fmt.Errorf("%w, and owns the link %s (name the file itself, or give the link to root)",
			errUntrusted, s.path)
	}
	// Without fs.protected_hardlinks, a user can make a hard link to any file.
	if s.entry.Mode().IsRegular() && statOf(s.entry).Nlink > 1 && s.isReplaceableBy(uid) {
		return fmt.Errorf("%w, and could have made the hard link %s (use a copy)", errUntrusted, s.path)
	}
	return nil
}

func refuseUsersFolders(s step, uid uint32) error {
	if s.isReplaceableBy(uid) {
		return fmt.Errorf("%w, and could have replaced %s (let that user read the file)", errUntrusted, s.path)
	}
	return nil
}

// isReplaceableBy counts any folder that a group may write, as an ACL may give the user that right.
func (s step) isReplaceableBy(uid uint32) bool {
	const groupOrOthersWrite = 0o022
	switch mode := s.folder.Mode(); {
	case statOf(s.folder).Uid == uid:
		return true
	case mode&groupOrOthersWrite == 0:
		return false
	case mode&fs.ModeSticky != 0: // As in /tmp, only an entry's owner may replace it.
		return statOf(s.entry).Uid == uid || !s.entry.IsDir() && statOf(s.entry).Nlink > 1
	}
	return true
}

func statOf(info fs.FileInfo) *syscall.Stat_t {
	stat, _ := info.Sys().(*syscall.Stat_t)
	return stat
}
