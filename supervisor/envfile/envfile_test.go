package envfile

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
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
	return Read(path)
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

func TestFaultsNameTheLineAndNoSecret(t *testing.T) {
	for _, fault := range []string{
		"secret", "H=\"secret", "H='a'secret", "H=secret\xff",
		"H I=secret", "H:I=secret", "H : secret",
	} {
		_, err := read(t, sample+fault)
		if err == nil || !strings.Contains(err.Error(), "line 10") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", fault, err)
		}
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
	if !maps.Equal(env, want) || !strings.Contains(warning, "# in E, F is") || strings.Contains(warning, "cret") {
		t.Errorf("%q, %q, %v", env, warning, err)
	}
}

func FuzzFormatReadsBack(f *testing.F) {
	for _, seed := range []string{sample, `it's "x" ` + "`y`", "a\r\nb", ` \`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		_, _, _ = parse(value)
		env := ipc.Env{"A": value, "B": value}
		if text, err := Format(env); err == nil {
			if back, _, err := parse(text); err != nil || !maps.Equal(back, env) {
				t.Errorf("%q came back as %q, %v", text, back, err)
			}
		}
	})
}
