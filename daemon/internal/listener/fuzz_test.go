package listener

import (
	"net/netip"
	"strings"
	"testing"
)

func FuzzAddress(f *testing.F) {
	for _, seed := range []string{
		"9209", ":9209", "LOCALHOST:1", "[::1]:65535", "[fe80::1%lo]:1", "0", "-1", "example.com:80",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, err := ParseAddress(text)
		if err != nil {
			return
		}
		if back, err := ParseAddress(address); err != nil || back != address {
			t.Fatalf("%q is %q, and comes back as %q, %v", text, address, back, err)
		}
		if !strings.Contains(text, ":") && !netip.MustParseAddrPort(address).Addr().IsLoopback() {
			t.Errorf("the bare port %q is on %s", text, address)
		}
	})
}
