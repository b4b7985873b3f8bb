package instance

import "testing"

func TestDeniedPort(t *testing.T) {
	for output, want := range map[string]uint16{
		"12:30:01 listen tcp 127.0.0.1:80: bind: permission denied":                          80,
		"listen tcp :443: bind: permission denied":                                           443,
		"starting\nnginx: [emerg] bind() to [::]:80 failed (13: Permission denied)":          80,
		"[Errno 13] error while attempting to bind on address ('::', 81): permission denied": 81,
		`Permission denied - bind(2) for "0.0.0.0" port 82 (Errno::EACCES)`:                  82,
		"12:30:01 listen unix /run/app.sock: bind: permission denied":                        0,
		"listening on :80\nopen /etc/app.conf: permission denied":                            0,
		"listen tcp :80: bind: address already in use":                                       0,
	} {
		if got := deniedPort(output); got != want {
			t.Errorf("%q names %d, not %d", output, want, got)
		}
	}
}
