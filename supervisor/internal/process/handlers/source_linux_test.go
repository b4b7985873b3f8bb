package handlers

import "testing"

func TestSourceThatNamesOnlySIGTERM(t *testing.T) {
	for source, want := range map[string]bool{
		`trap("TERM") { stop = true }`:                                    true,
		`%w[TERM QUIT].each { |name| Signal.trap(name) { stop = true } }`: true,
		"# no INT here\nSignal.trap(:SIGTERM) { Process.kill('INT', 1) }": true,
		`Deno.addSignalListener("SIGTERM", stop)`:                         true,
		`%w[TERM INT].each { |name| trap(name) { stop = true } }`:         false,
		"trap('TERM') { exit! }\nbegin work; rescue Interrupt; end":       false,
		`trap("USR1") { Process.kill("TERM", child) }`:                    false,
		`trap("HUP") { puts ENV["TERM"] }`:                                false,
		`puts "TERM"`:                                                     false,
	} {
		if got := namesOnlySIGTERM([]string{source}); got != want {
			t.Errorf("%s: got %v", source, got)
		}
	}
}
