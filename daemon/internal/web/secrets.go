package web

import (
	"cmp"
	"regexp"

	"gpm/supervisor"
	"gpm/supervisor/secret"
)

// secrets keeps an app's secrets out of the texts that may quote them: its log lines, traces and errors.
// No view has a variable, a config value or a command line in any other way.
type secrets struct {
	apps     *supervisor.Supervisor
	name     string
	masker   *secret.Masker // the last that was known
	commands *regexp.Regexp
}

// quotedCommand finds a hook's arguments in gpm's own texts.
const quotedCommand = "(?s)(^building: [^ =]+)[ =].*|(`[^ =`]+)[ =].*(` exited with|` was ended by|`: )"

func (s *site) secretsOf(name string) *secrets {
	return &secrets{apps: s.Apps, name: name, masker: s.Apps.Masker(name), commands: s.commands}
}

// MaskOutput is for what an app has written. It keeps up with deploys, and outlasts a delete.
func (s *secrets) MaskOutput(text string) string {
	s.masker = cmp.Or(s.apps.Masker(s.name), s.masker)
	return s.masker.Mask(text)
}

// Mask is for gpm's own texts. It also leaves only the first word of a command line.
func (s *secrets) Mask(text string) string {
	return s.MaskOutput(s.commands.ReplaceAllString(text, "$1$2 …$3"))
}
