package revision

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gpm/ipc"
)

// Moves says how next differs in its release and its variables. It never shows a variable's value.
func (r *Revision) Moves(next *Revision) (lines []string) {
	if r == next {
		return nil
	}
	if r.Folder() != next.Folder() {
		lines = append(lines, fmt.Sprintf("release: %s → %s", r.Folder(), next.Folder()))
	} else if r.Code.Differs(next.Code) {
		lines = append(lines, fmt.Sprintf("code: %s → %s", r.Code, next.Code))
	}
	return append(lines, changedNames("variables", r.ownEnv(), next.ownEnv())...)
}

// ownEnv returns the variables, less those that differ from one login to the next.
func (r *Revision) ownEnv() ipc.Env {
	own := r.Env.With(nil)
	maps.DeleteFunc(own, func(name, _ string) bool { return IsOfSession(name) })
	return own
}

// ChangedVariables names the variables that next adds, or sets to another value.
func (r *Revision) ChangedVariables(next *Revision) (names []string) {
	if r == next {
		return nil
	}
	before := r.ownEnv()
	for name, value := range next.ownEnv() {
		if was, had := before[name]; !had || MovePaths(was, r.Folder(), next.Folder()) != value {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Changes says how next differs in each setting, and in all that Moves covers.
func (r *Revision) Changes(next *Revision) []string {
	lines := []string{}
	before, after := settingsOf(r.Spec), settingsOf(next.Spec)
	for _, key := range ipc.Keys() {
		switch was, is := before[key.Name], after[key.Name]; {
		case !key.HasFlag || bytes.Equal(was, is):
		case key.Name == "webhook":
			lines = append(lines, "webhook: changed, and masked like a secret")
		default:
			lines = append(lines,
				fmt.Sprintf("%s: %s → %s", key.Name, cmp.Or(string(was), "unset"), cmp.Or(string(is), "unset")))
		}
	}
	if r.Environment != next.Environment {
		lines = append(lines, fmt.Sprintf("--env: %q → %q", r.Environment, next.Environment))
	}
	lines = append(lines, r.Moves(next)...)
	return append(lines, changedNames("config keys", asTexts(r.Spec.Config), asTexts(next.Spec.Config))...)
}

// Differences is like Changes, but names the keys without their values.
func (r *Revision) Differences(next *Revision) []string {
	keys := func(of *Revision) ipc.Env {
		settings := settingsOf(of.Spec)
		delete(settings, "env")
		return asTexts(settings)
	}
	return append(r.Moves(next), changedNames("keys", keys(r), keys(next))...)
}

func settingsOf(spec ipc.Spec) (settings ipc.Values) {
	text, _ := json.Marshal(spec) // The spec came from valid JSON.
	_ = json.Unmarshal(text, &settings)
	return settings
}

func asTexts(values ipc.Values) ipc.Env {
	texts := ipc.Env{}
	for key, value := range values {
		text, _ := json.Marshal(value) // The value came from valid JSON.
		texts[key] = string(text)
	}
	return texts
}

func changedNames(what string, before, after ipc.Env) (lines []string) {
	names := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(before.With(after))) {
		was, had := before[name]
		switch is, has := after[name]; {
		case !had:
			names["added"] = append(names["added"], name)
		case !has:
			names["removed"] = append(names["removed"], name)
		case was != is:
			names["changed"] = append(names["changed"], name)
		}
	}
	for _, how := range slices.Sorted(maps.Keys(names)) {
		lines = append(lines, fmt.Sprintf("%s %s: %s", what, how, strings.Join(names[how], ", ")))
	}
	return lines
}

// IsOfSession reports whether a variable differs from one login to the next, and means nothing to an app.
func IsOfSession(name string) bool {
	return slices.Contains([]string{"PWD", "SHLVL", "SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY", "XDG_SESSION_ID"}, name)
}
