package systemd

import "strings"

// Command is the shell command that does gpm's startup or unstartup for exactly this unit.
func (u Unit) Command(verb string) string {
	var variables string
	if !u.hasUsualHome() {
		variables = "GPM_HOME=" + word(u.Home) + " "
	}
	if u.TimeZone != "" {
		variables += "TZ=" + word(u.TimeZone) + " "
	}
	command := variables + word(u.Binary) + " " + verb
	if u.OfUser {
		return command + " --user"
	} else if variables != "" {
		command = "env " + command
	}
	return "sudo " + command + " -u " + word(u.Account.Username)
}

// StartCommand is the shell command that starts the unit now.
func (u Unit) StartCommand() string { return u.control("start") }

// control is the shell command that has systemd act on the unit.
func (u Unit) control(verb string) string {
	if u.OfUser {
		return "systemctl --user " + verb + " " + u.Name()
	}
	return "sudo systemctl " + verb + " " + u.Name()
}

// word quotes a text if a shell would read anything into it.
func word(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"
	if strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
