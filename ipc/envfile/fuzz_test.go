package envfile

import (
	"maps"
	"strings"
	"testing"
)

func FuzzRead(f *testing.F) {
	for _, seed := range []string{sample, "A=\"x", "export =1", "A=`a\nb` #", "A=\x00", "\xff\xfeA\x00=\x001\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		env, err := read(t, text)
		for name, value := range env {
			if name == "" || strings.ContainsAny(name, "= \n") || strings.Contains(name+value, "\x00") {
				t.Errorf("%q sets %q to %q, which no process can be given", text, name, value)
			}
		}
		if strings.Contains(text, "\r") || strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
			return
		}
		windows, fault := read(t, strings.ReplaceAll(text, "\n", "\r\n"))
		if (fault == nil) != (err == nil) || !maps.Equal(windows, env) {
			t.Errorf("%q is %q, %v, but with CRLF %q, %v", text, env, err, windows, fault)
		}
	})
}
