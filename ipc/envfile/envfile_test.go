package envfile

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gpm/ipc"
)

const sample = `# a comment
export A=plain words # a remark
B = "two\nlines"
C='$HOME \n # kept'
D=pa$$#word
E=
F= # nothing
G="first
second"
`

func read(t *testing.T, text string) (ipc.Env, error) {
	path := filepath.Join(t.TempDir(), ".env")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	env, _, err := Load(path)
	return env, err
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	want := ipc.Env{
		"A": "plain words", "B": "two\nlines", "C": `$HOME \n # kept`, "D": "pa$$#word", "E": "", "F": "",
		"G": "first\nsecond",
	}
	for _, text := range []string{
		sample, "\uFEFF" + sample, strings.ReplaceAll(sample, "\n", "\r\n"), strings.TrimSpace(sample),
	} {
		if env, err := read(t, text); err != nil || !maps.Equal(env, want) {
			t.Errorf("%q: %q, %v", text, env, err)
		}
	}
}

func TestValuesThatDotenvReadsGetNoWarning(t *testing.T) {
	for written, want := range map[string]string{
		`"My Shop" <mail@shop.example>`: `"My Shop" <mail@shop.example>`,
		`"{"a":"b"}"`:                   `{"a":"b"}`,
		`'it's'`:                        `it's`,
		`'it\'s' # remark`:              `it\'s`,
		"word\u00a0":                    "word",
	} {
		if env, found := parse("A=" + written); env["A"] != want || len(found) > 0 {
			t.Errorf("%s: %q, %v", written, env, found)
		}
	}
}

func TestWarningsNameTheLineAndNoSecret(t *testing.T) {
	for line, want := range map[string]string{
		"secret": "", "H I=secret": "", "H:I=secret": "", "H : secret": "",
		`H="secret`: `"secret`, "H=secret\xff": "secret\xff", "H=secret\x00more": "secret", "H=secret#1": "secret#1",
		`H="\"secret\""`: `"secret"`, "H:\nI=secret": "", "H='secret\\'\nI='#'": `secret\`,
		"H=secret\u2028'a'": "secret\u2028'a'",
	} {
		env, found := parse("A=1\n\nB='\n'\n" + line)
		warning := found.warning(".env")
		if env["H"] != want || !strings.HasPrefix(warning, ".env, line 5") || strings.Contains(warning, "secret") {
			t.Errorf("%q: %q, %q", line, env, warning)
		}
	}
}

func TestOnlyASmallRegularFileIsRead(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{pipe, "/dev/zero", t.TempDir()} {
		if _, _, err := Load(path); err == nil || !strings.Contains(err.Error(), "not a regular file") {
			t.Errorf("%s: %v", path, err)
		}
	}
	if _, err := read(t, strings.Repeat("#", largestFile+1)); err == nil || !strings.Contains(err.Error(), "is over") {
		t.Error(err)
	}
}

func TestColonsAndHashes(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".env")
	text := "A: http://a:1/?b=c\nB:\t'x#y' # no\nC:\nD: # no\nE: se#cret\nF=#cret\nG=a#b\nG=a # b\nH=a: b\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	want := ipc.Env{
		"A": "http://a:1/?b=c", "B": "x#y", "C": "", "D": "", "E": "se#cret", "F": "#cret", "G": "a", "H": "a: b",
	}
	env, warning, err := Load(path)
	if !maps.Equal(env, want) || !strings.Contains(warning, "line 5, line 6: the #") || strings.Contains(warning, "cret") {
		t.Errorf("%q, %q, %v", env, warning, err)
	}
}

func FuzzFormatReadsBack(f *testing.F) {
	for _, seed := range []string{sample, `it's "x" ` + "`y`", "a\r\nb", ` \`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		env := ipc.Env{"A": value, "B": value}
		if text, err := Format(env); err == nil {
			if back, _ := parse(text); !maps.Equal(back, env) {
				t.Errorf("%q came back as %q", text, back)
			}
		}
	})
}
