package resolve

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"

	"gpm/ipc"
	accounts "gpm/supervisor/internal/process/account"
	"gpm/supervisor/internal/revision"
)

func (r resolver) findAccount() error {
	own := syscall.Credential{Uid: uint32(os.Geteuid()), Gid: uint32(os.Getegid())}
	account := &revision.Account{Credential: own}
	key := "group"
	if r.Spec.User != "" {
		key = "user"
		if !setUser(account, r.Spec.User) {
			return &ipc.KeyError{
				Key: key,
				Err: fmt.Errorf("there is no user %q; add it with useradd, or give a number", r.Spec.User),
			}
		}
	}
	if r.Spec.Group != "" && !setGroup(account, r.Spec.Group) {
		return &ipc.KeyError{
			Key: "group",
			Err: fmt.Errorf("there is no group %q; add it with groupadd, or give a number", r.Spec.Group),
		}
	}
	switch {
	case account.Uid == own.Uid && (account.Gid == own.Gid || r.Spec.Group == ""):
		return nil
	case own.Uid != 0:
		return &ipc.KeyError{
			Key: key,
			Err: errors.New("only root can run an app as another user or group; remove the key, or run gpm as root"),
		}
	case !accounts.Supported:
		return &ipc.KeyError{
			Key: key,
			Err: errors.New(
				"only on Linux can an app run as another user or group; remove the key, and run gpm as that user"),
		}
	}
	r.Account = account
	return nil
}

func setUser(a *revision.Account, name string) bool {
	found, err := user.Lookup(name)
	if err != nil {
		found, err = user.LookupId(name)
	}
	if err != nil { // An unknown number is also the group, as the app must not stay in root's group.
		return parseID(name, &a.Uid) && parseID(name, &a.Gid)
	}
	a.Name, a.Home = found.Username, found.HomeDir
	groups, _ := found.GroupIds() // If this fails, the app only has fewer rights.
	for _, group := range groups {
		if id := uint32(0); parseID(group, &id) {
			a.Groups = append(a.Groups, id)
		}
	}
	return parseID(found.Uid, &a.Uid) && parseID(found.Gid, &a.Gid)
}

func setGroup(a *revision.Account, name string) bool {
	if found, err := user.LookupGroup(name); err == nil {
		name = found.Gid
	}
	return parseID(name, &a.Gid)
}

func parseID(text string, id *uint32) bool {
	number, err := strconv.ParseUint(text, 10, 32)
	*id = uint32(number)
	return err == nil && *id != ^uint32(0) // To the kernel, the highest id means "no change".
}
