package dump

import (
	"maps"
	"slices"
	"strings"

	"gpm/ipc"
	"gpm/ipc/fileserver"
)

// incidental variables describe a login or a terminal, and not an app. A prefix is listed only
// where no app would choose it: SSH_HOST or MAIL_URL is an app's own.
var (
	incidental = strings.Fields(`_ HOME USER LOGNAME SHELL SHLVL PWD OLDPWD MAIL PS1 PS2 PROMPT_COMMAND
		HISTCONTROL HISTFILE HISTFILESIZE HISTSIZE HISTTIMEFORMAT EDITOR VISUAL PAGER MANPATH INFOPATH
		LESS LESSOPEN LESSCLOSE LS_COLORS LSCOLORS MOTD_SHOWN DEBUGINFOD_URLS which_declare
		TERM TERMCAP COLORTERM COLUMNS LINES
		TERM_PROGRAM TERM_PROGRAM_VERSION TERM_SESSION_ID TMUX TMUX_PANE STY WINDOW WINDOWID
		SSH_AGENT_PID SSH_AUTH_SOCK SSH_CLIENT SSH_CONNECTION SSH_TTY GPG_TTY GIT_ASKPASS DBUS_SESSION_BUS_ADDRESS
		SUDO_COMMAND SUDO_GID SUDO_HOME SUDO_UID SUDO_USER XDG_DATA_DIRS XDG_RUNTIME_DIR XDG_SEAT XDG_VTNR
		INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID NOTIFY_SOCKET INIT_CWD NVM_BIN NVM_CD_FLAGS NVM_INC`)
	incidentalPrefixes = []string{"BASH_FUNC_", "XDG_SESSION_", "LC_TERMINAL", "VSCODE_", "ITERM_", "npm_lifecycle_"}
)

// variables returns the app's own variables, and the names of the shell's variables that it has dropped.
// PM2's internal variables are in neither result, except for those that configure its file server.
func (i item) variables() (_ ipc.Env, dropped []string, _ error) {
	kept := maps.Clone(i.env())
	maps.DeleteFunc(kept, func(name string, _ any) bool {
		begins := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		if slices.Contains(incidental, name) || slices.ContainsFunc(incidentalPrefixes, begins) {
			dropped = append(dropped, name)
			return true
		}
		if begins(fileserver.Prefix) && i.servesFiles() {
			return false
		}
		ofPM2 := []string{"unique_id", "pm_id", i.text("name"), i.text("instance_var")}
		return strings.HasPrefix(name, "PM2_") || slices.Contains(ofPM2, name)
	})
	var spec ipc.Spec
	err := spec.Apply(ipc.Settings{"env": kept})
	return spec.Env, dropped, err
}
