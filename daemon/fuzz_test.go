package daemon

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"strings"
	"testing"

	"gpm/ipc"
)

func FuzzMetricsAddress(f *testing.F) {
	for _, seed := range []string{"9209", ":9209", "LOCALHOST:1", "[::1]:65535", "[fe80::1%lo]:1", "0", "-1", "example.com:80"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, err := MetricsAddress(text)
		if err != nil {
			return
		}
		if back, err := MetricsAddress(address); err != nil || back != address {
			t.Fatalf("%q is %q, and comes back as %q, %v", text, address, back, err)
		}
		if !strings.Contains(text, ":") && !netip.MustParseAddrPort(address).Addr().IsLoopback() {
			t.Errorf("the bare port %q is on %s", text, address)
		}
	})
}

func FuzzBody(f *testing.F) {
	for _, seed := range []string{"", "null", "{} {}", "{}]", `{"targets":[null],"signal":"hup"}`, `{"apps":[{"spec":{"instances":2}}],"changes":{"a":1e999}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if parseBody(data, new(ipc.Command)) == nil && len(bytes.TrimSpace(data)) > 0 && !json.Valid(bytes.TrimSpace(data)) {
			t.Errorf("%q is taken, and is not JSON", data)
		}
	})
}
