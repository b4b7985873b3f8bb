package trace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The samples are what real programs have written as they died.
func sample(t testing.TB, name string) []string {
	text, err := os.ReadFile(filepath.Join("testdata", name+".txt"))
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.Trim(string(text), "\n"), "\n")
}

var errorsOf = map[string]string{
	"node-cause":     "Error: checkout failed",
	"node-event":     "Error: connect ECONNREFUSED 127.0.0.1:1",
	"node-string":    "plain text",
	"node-syntax":    "SyntaxError: Unexpected token '='",
	"node-heap":      "JavaScript heap out of memory",
	"node-rejection": "RangeError: too far",
	"python-chain":   "RuntimeError: no key",
	"python-syntax":  "SyntaxError: invalid syntax",
	"python-group":   "ValueError: first",
	"go-nil":         "panic: runtime error: invalid memory address or nil pointer dereference",
	"go-fatal":       "fatal error: all goroutines are asleep - deadlock!",
	"java-cause": `java.lang.IllegalStateException: cannot start; ` +
		`caused by java.lang.NumberFormatException: For input string: "x"`,
}

func TestTheLastTraceIsFoundWhole(t *testing.T) {
	for name, want := range errorsOf {
		for earlier := range errorsOf {
			lines := sample(t, name)
			found := Find(slices.Concat(sample(t, earlier), []string{"GET / 200"}, lines))
			if found == nil {
				t.Errorf("%s after %s: nothing", name, earlier)
				continue
			}
			if found.Error != want || !strings.HasPrefix(name, found.Runtime) || !slices.Equal(found.Lines, lines) {
				t.Errorf("%s after %s: %s %q in %q", name, earlier, found.Runtime, found.Error, found.Lines)
			}
		}
	}
}

func TestThePlaceIsTheAppsOwn(t *testing.T) {
	for name, want := range map[string]string{
		"node-cause": "Timeout._onTimeout", "node-rejection": "g.mjs", "node-event": "",
		"python-chain": "<module>", "go-nil": "main.main.func1", "java-cause": "A.main",
	} {
		if got := Find(sample(t, name)).Place; got != want {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestAStructuredLineGivesItsMessage(t *testing.T) {
	got := LastErrorLine([]string{`{"level":"fatal","id":"kq","msg":"giving up","err":{"message":"no disk"}}`, "bye"})
	if got != "giving up: no disk" {
		t.Error(got)
	}
}

func TestAnErrorThatTheAppPrintsCounts(t *testing.T) {
	found := Find(sample(t, "node-logged"))
	if found.Error != "Fatal: TypeError: bad config" || slices.Contains(found.Lines, "bye") {
		t.Errorf("%q in %q", found.Error, found.Lines)
	}
}

func TestATraceThatTheProgramHasOutlivedDoesNot(t *testing.T) {
	for name := range errorsOf {
		if found := Find(append(sample(t, name), slices.Repeat([]string{"GET / 200"}, 50)...)); found != nil {
			t.Errorf("%s: %q", name, found.Error)
		}
	}
}

func FuzzFind(f *testing.F) {
	for name := range errorsOf {
		lines := sample(f, name)
		for i := range lines {
			f.Add(strings.Join(lines[:i], "\n"))
			f.Add(strings.Join(lines[i:], "\n"))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		found := Find(strings.Split(text, "\n"))
		if found != nil && !strings.Contains(text, strings.Join(found.Lines, "\n")) {
			t.Errorf("%q is no part of it", found.Lines)
		}
	})
}
