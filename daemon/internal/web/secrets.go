package web

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gpm/ipc"
)

// A shorter value, such as a port or "true", is in too many texts by chance.
const shortestSecret = 6

// secrets keeps an app's values out of the texts that may quote them: its log lines, traces and errors.
// No view has a variable, a config value or a command line in any other way.
type secrets struct {
	values   func() func(string) string
	commands *regexp.Regexp
}

// quotedCommand finds a hook's arguments in gpm's own texts, even those of a revision that never became current.
const quotedCommand = "(?s)(^building: [^ =]+)[ =].*|(`[^ =`]+)[ =].*(` exited with|` was ended by|`: )"

// secretsOf does its work when there is a text, as most apps of an overview have none.
func (s *site) secretsOf(app *ipc.App) *secrets {
	return &secrets{commands: s.commands, values: sync.OnceValue(func() func(string) string {
		config, _ := s.Apps.ConfigOf(app.Name) // A deleted app has none.
		return masker(app, s.Apps.Revisions(app.Name), config.Data)
	})}
}

// MaskOutput is for what an app has written. It puts each value's name in its place, as in ‹DATABASE_URL›.
func (s *secrets) MaskOutput(text string) string { return s.values()(text) }

// Mask is for gpm's own texts. It also leaves only the first word of a command line.
func (s *secrets) Mask(text string) string {
	return s.MaskOutput(s.commands.ReplaceAllString(text, "$1$2 …$3"))
}

func (n names) addRevision(app *ipc.App) {
	spec := &app.Spec
	n.addAll(ipc.Env{
		"webhook": string(spec.Webhook), "on_event": spec.OnEvent, "build": spec.Build,
		"canary_check": string(spec.CanaryCheck), "args": strings.Join(spec.Args, " "),
	})
	for _, arg := range spec.Args {
		if _, value, isPair := strings.Cut(arg, "="); isPair {
			n.add("args", value)
		} else if !strings.HasPrefix(arg, "-") {
			n.add("args", arg)
		}
	}
	if strings.ContainsAny(spec.HealthCheck, " ?@") { // A bare path has no secret.
		n.add("health_check", spec.HealthCheck)
	}
	for _, env := range append(slices.Collect(maps.Values(spec.Environments)), spec.Env, app.Env) {
		n.addAll(env)
	}
}

func masker(app *ipc.App, revisions []ipc.App, config ipc.Values) func(string) string {
	found := names{}
	for _, each := range append(revisions, *app) {
		found.addRevision(&each)
	}
	for key, raw := range config {
		var value any
		_ = json.Unmarshal(raw, &value) // It came as JSON.
		found.add(key, value)
	}
	// The page shows these itself, and traces are full of them.
	maps.DeleteFunc(found, func(value, _ string) bool {
		isFolder := found[value] == "PWD" || strings.HasPrefix(app.Cwd+"/", value+"/") || value == app.Release
		return isFolder || value == app.Name
	})
	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	for _, value := range slices.SortedFunc(maps.Keys(found), longestFirst) {
		pairs = append(pairs, value, "‹"+found[value]+"›")
	}
	whole := strings.NewReplacer(pairs...)
	return func(text string) string { return found.maskCut(whole.Replace(text), len(text)) }
}

// maskCut finds the start of a value at the end of a line that is long enough to have been cut.
func (n names) maskCut(text string, length int) string {
	const shortestCut = 200
	if length < shortestCut {
		return text
	}
	line := strings.TrimSuffix(text, "…")
	for value, name := range n {
		for size := min(len(value), len(line)); size >= shortestSecret; size-- {
			if strings.HasSuffix(line, value[:size]) {
				return line[:len(line)-size] + "‹" + name + "›…"
			}
		}
	}
	return text
}

// names has the name of each secret text.
type names map[string]string

func (n names) addAll(env ipc.Env) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		n.add(name, env[name])
	}
}

func (n names) add(name string, value any) {
	switch value := value.(type) {
	case map[string]any:
		n.add(name, slices.Collect(maps.Values(value)))
	case []any:
		for _, item := range value {
			n.add(name, item)
		}
	case float64:
		n.add(name, strconv.FormatFloat(value, 'f', -1, 64))
	case string:
		for _, form := range formsOf(value) {
			if form = strings.TrimSpace(form); len(form) >= shortestSecret {
				n[form] = name
			}
		}
	}
}

// formsOf lists the ways in which a value turns up: in quotes, a line at a time, or as a URL's password or query.
func formsOf(value string) []string {
	quoted := strconv.Quote(value)
	forms := append(strings.Split(value, "\n"), quoted[1:len(quoted)-1], strings.ReplaceAll(value, `\`, `\\`))
	if link, err := url.Parse(value); err == nil {
		password, _ := link.User.Password()
		_, escaped, _ := strings.Cut(link.User.String(), ":")
		forms = append(forms, password, escaped, link.RawQuery)
	}
	return forms
}
