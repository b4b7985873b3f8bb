package port

import (
	"path/filepath"
	"testing"

	"gpm/supervisor/internal/sockets/addr"
)

func FuzzAddress(f *testing.F) {
	for _, seed := range []string{
		"3000", "*:80", "LocalHost:1", "[::1]:65535", "[::ffff:1.2.3.4]:1",
		"[fe80::1%lo]:1", ":0", "65536", "unix:", "unix:../a.sock",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, err := ParseAddress(text, "/srv")
		if err != nil {
			return
		}
		if (address.TCP.Port() != 0) == filepath.IsAbs(address.Path) || len(address.Path) > addr.LongestPath {
			t.Errorf("%q is %#v", text, address)
		}
		if back, err := ParseAddress(address.String(), "/elsewhere"); err != nil || back.String() != address.String() {
			t.Errorf("%q is %s, and comes back as %s, %v", text, address, back, err)
		}
	})
}
