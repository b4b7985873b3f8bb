package systemd

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"gpm/ipc/shell"
)

// Install writes the unit and enables it. It starts nothing, and a failure leaves the unit as it was.
func (u Unit) Install() error {
	text, err := u.Text()
	if err != nil {
		return err
	}
	if rival := u.Sibling(); rival.Exists() {
		return fmt.Errorf("%s starts this home already; remove it first, with `%s`",
			rival.Path(), rival.Command("unstartup"))
	}
	before, err := u.unedited()
	if err != nil {
		return err
	}
	if err := u.rehearse(); err != nil {
		return err
	}
	if err := u.write(text); err != nil {
		return err
	}
	if err = u.systemctl("enable", u.Name()); err == nil { // enable also makes systemd read the file.
		return nil
	}
	if before == "" {
		return errors.Join(err, os.Remove(u.Path()))
	}
	return errors.Join(err, u.write(before))
}

// Remove disables the unit and deletes its file. It stops nothing.
func (u Unit) Remove() error {
	if _, err := u.unedited(); err != nil {
		return err
	}
	if err := u.systemctl("disable", u.Name()); err != nil {
		return err
	}
	if err := os.Remove(u.Path()); err != nil {
		return err
	}
	_ = u.systemctl("daemon-reload") // A systemd that does not run has nothing to forget.
	return nil
}

// Exists reports whether the unit has a file.
func (u Unit) Exists() bool {
	_, err := os.Lstat(u.Path())
	return err == nil
}

// Sibling is the unit for the same home under the other systemd.
func (u Unit) Sibling() Unit {
	u.OfUser = !u.OfUser
	return u
}

// unedited returns the file's text, or an empty string if there is no file. It fails if the file was edited.
func (u Unit) unedited() (string, error) {
	data, err := os.ReadFile(u.Path())
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	if first, body, _ := strings.Cut(string(data), "\n"); first != heading(body) {
		return "", fmt.Errorf("%s is not as gpm wrote it, and is left alone; "+
			"move your changes to a drop-in with `%s`, delete the file, and run `%s`",
			u.Path(), u.control("edit"), u.Command("startup"))
	}
	return string(data), nil
}

func (u Unit) write(text string) error {
	if err := os.MkdirAll(filepath.Dir(u.Path()), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(u.Path(), []byte(text), 0o644, renameio.IgnoreUmask())
}

// rehearse finds now what would otherwise fail at the next boot, and makes the copy of gpm if the unit needs it.
func (u Unit) rehearse() error {
	var home syscall.Stat_t
	if syscall.Stat(u.Home, &home) == nil && home.Uid != number(u.Account.Uid) {
		return fmt.Errorf("%s does not belong to %s; name its owner with -u, or set GPM_HOME to another folder",
			u.Home, u.Account.Username)
	}
	credential := &syscall.Credential{Uid: number(u.Account.Uid), Gid: number(u.Account.Gid)}
	groups, _ := u.Account.GroupIds() // The first group may be enough.
	for _, group := range groups {
		credential.Groups = append(credential.Groups, number(group))
	}
	if u.Program() != u.Binary {
		return writeCopy(u.Home, u.Binary, credential)
	}
	if int(credential.Uid) == os.Geteuid() {
		return nil
	}
	trial := exec.Command(u.Binary, "--version")
	trial.Env = []string{}
	trial.SysProcAttr = &syscall.SysProcAttr{Credential: credential}
	if err := trial.Run(); err != nil {
		return fmt.Errorf("%s cannot run gpm (%w); copy it to /usr/local/bin, and run that copy",
			u.Account.Username, err)
	}
	return nil
}

func number(id string) uint32 {
	parsed, _ := strconv.ParseUint(id, 10, 32) // On Unix, every id is a number.
	return uint32(parsed)
}

func (u Unit) systemctl(args ...string) error {
	var remedy string
	if u.OfUser {
		args = append([]string{"--user"}, args...)
		remedy = "; --user needs a login of that user's, not su or sudo"
	}
	output, err := exec.Command("systemctl", args...).CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf(
			"there is no systemctl on PATH; without systemd, have the machine run `%s resurrect` as %s at boot",
			shell.Quote(u.Program()), u.Account.Username)
	}
	if err != nil {
		return fmt.Errorf("systemctl %s: %w: %s%s", strings.Join(args, " "), err, bytes.TrimSpace(output), remedy)
	}
	return nil
}
