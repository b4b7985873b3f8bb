package view

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"gpm/ipc"
	"gpm/logs"
)

// Only an app's own output reaches a terminal as it is.
func FuzzNothingMovesTheCursor(f *testing.F) {
	for _, seed := range []string{"web", "\x1b[2J", "a\r\nb", "\u009b\u202e\x7f", "\xff\x9b", "\U000e0001"} {
		f.Add(seed)
	}
	render := func(text string) string {
		var out strings.Builder
		s, instance := Screen{Writer: &out, width: usualWidth}, ipc.Instance{Name: text}
		s.Instances([]ipc.Instance{instance})
		s.App(ipc.App{Name: text, Environment: "x" + text, Env: ipc.Env{text: text}, Warnings: []string{text}}, true)
		change := ipc.Change{Message: "x" + text}
		crashes := ipc.Crashes{Error: text, Trace: []string{text}, After: &change, Exit: ipc.Exit{Cause: text}}
		s.Story(ipc.Story{App: text, Crashes: []ipc.Crashes{crashes}, Changes: []ipc.Change{change}}, nil, true)
		s.History(ipc.App{History: []ipc.Attempt{{Cause: text, Error: "x" + text}}})
		s.Event(ipc.Event{App: text, Message: text})
		s.Progress(ipc.Progress{App: text, Message: text})
		s.Failure(&ipc.Error{App: text, Message: text, Output: []string{text}, Outcome: "x" + text})
		s.Delivery(ipc.Delivery{App: text, Data: []byte(text)})
		s.JSON(map[string]string{text: text})
		for _, fields := range []bool{false, true} {
			_ = (&LogPrinter{Screen: s, Fields: fields}).Line(ipc.LogLine{App: text, Stream: logs.Notes, Text: text})
		}
		return out.String()
	}
	f.Fuzz(func(t *testing.T, text string) {
		out := render(text)
		unsafe := func(r rune) bool { return !unicode.IsGraphic(r) && r != '\n' && r != '\t' }
		if !utf8.ValidString(out) || strings.ContainsFunc(out, unsafe) ||
			strings.Count(out, "\n") != strings.Count(render("web"), "\n") {
			t.Errorf("%q is printed as %q", text, out)
		}
		var encoded strings.Builder
		var back string
		(Screen{Writer: &encoded}).JSON(text)
		if json.Unmarshal([]byte(encoded.String()), &back) != nil || utf8.ValidString(text) && back != text {
			t.Errorf("%q as JSON is %q", text, &encoded)
		}
	})
}
