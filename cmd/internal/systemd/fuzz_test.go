package systemd

import (
	"os/user"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// No text adds a line to a unit, leaves its quotes, or is taken for a specifier.
func FuzzUnit(f *testing.F) {
	f.Add("web", "/srv/my gpm", "/usr/bin/gpm")
	f.Add("a b", `/%h/"$x\`, "/opt/100%/gpm")
	f.Add("../x", "/a\nExecStartPre=/bin/false", "/gpm")
	f.Add(`x\`, "/a", `/g"pm`)
	unit := func(name, home, binary string) Unit {
		return Unit{Account: &user.User{Username: name, Uid: "1000"}, Home: home, Binary: binary}
	}
	usual, _ := unit("a", "/a", "/a").Text()
	fileName := regexp.MustCompile(`^gpm-[\w.-]*\.service$`)
	f.Fuzz(func(t *testing.T, name, home, binary string) {
		u := unit(name, home, binary)
		if !fileName.MatchString(u.Name()) {
			t.Errorf("the unit is named %q", u.Name())
		}
		text, err := u.Text()
		if err != nil {
			return
		}
		if strings.Count(text, "\n") != strings.Count(usual, "\n") ||
			strings.Contains(text, "\\\n") || strings.Contains(strings.ReplaceAll(text, "%%", ""), "%") {
			t.Errorf("the unit is:\n%s", text)
		}
		for key, want := range map[string]string{"\nEnvironment=": "GPM_HOME=" + home, "\nExecStart=": binary} {
			_, rest, _ := strings.Cut(text, key)
			quoted, _ := strconv.QuotedPrefix(rest)
			if got, err := strconv.Unquote(quoted); err != nil || strings.ReplaceAll(got, "%%", "%") != want {
				t.Errorf("%q is written as %s", want, quoted)
			}
		}
	})
}
