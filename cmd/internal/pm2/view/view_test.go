package view

import (
	"strings"
	"testing"
	"time"
	"unicode"

	"gpm/cmd/internal/view"
	"gpm/ipc"
)

func TestUnitsArePM2s(t *testing.T) {
	const day = 24 * time.Hour
	got := []string{
		age(119 * time.Second), age(2 * time.Minute), age(47 * time.Hour), age(59 * day), age(60 * day), age(730 * day),
		size(0), size(1023), size(1536), size(50 << 20), size(1 << 30),
	}
	if want := "119s 2m 47h 59D 2M 2Y 0b 1023b 1.5kb 50.0mb 1.0gb"; strings.Join(got, " ") != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzTextKeepsToItsCell(f *testing.F) {
	for _, seed := range []string{"\x1b[2J", "a\r\nb", "a│b", "\xff\t"} {
		f.Add(seed)
	}
	render := func(text string) (tables, all string) {
		var out strings.Builder
		s, app := view.Screen{Writer: &out}, &ipc.App{Spec: ipc.Spec{Args: ipc.Words{text}}, Env: ipc.Env{text: text}}
		settings := map[string]any{"version": text, "axm_monitor": map[string]any{text: map[string]any{"unit": text}}}
		p := Process{Instance: ipc.Instance{Name: text, Namespace: text}, App: app, Settings: settings, User: text}
		List(s, []Process{p})
		facts(p).print(s)
		tables = out.String()
		Mini(s, []Process{p})
		Describe(s, p, true)
		return tables, out.String()
	}
	f.Fuzz(func(t *testing.T, text string) {
		tables, all := render(text)
		usualTables, usual := render("web")
		if strings.ContainsFunc(all, func(r rune) bool { return !unicode.IsGraphic(r) && r != '\n' && r != '\t' }) ||
			strings.Count(all, "\n") != strings.Count(usual, "\n") ||
			strings.Count(tables, "│") != strings.Count(usualTables, "│") {
			t.Errorf("%q is printed as %q", text, all)
		}
	})
}
