//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// A command that opened the pipe would never return, and one that read the device would never finish.
func TestAPipeOrADeviceIsRefusedWhereAFileIsNamed(t *testing.T) {
	for kind, create := range map[string]func(path string) error{
		"pipe":   func(path string) error { return syscall.Mkfifo(path, 0o644) },
		"device": func(path string) error { return os.Symlink("/dev/zero", path) },
	} {
		t.Run(kind, func(t *testing.T) {
			b := newBox(t)
			b.withoutRace()
			for _, name := range strings.Fields("f.toml f.json f.yml f.config.js f.pm2 f.sh f.env f package.json") {
				b.must(os.RemoveAll(filepath.Join(b.dir, name)))
				b.must(create(filepath.Join(b.dir, name)))
			}
			b.gpm("start", "sleep 600", "-n", "app")
			for _, line := range []string{
				"start f.toml", "start f.json", "reload f.yml", "check f.config.js", "runtime f.toml",
				"export kubernetes f.toml --image shop", "config load app f.json", "import pm2 f.pm2",
				"restart app --env-file f.env",
			} {
				b.has(b.refused(strings.Fields(line)...), "is not a regular file")
			}
			b.has(b.refused("profile", "app", "-o", "f"), "is not a plain file")
			b.has(b.refused("start", "./f.sh", "-n", "script"), "f.sh")
			b.has(b.refused("start", "./f", "-n", "script"), "/f")
			b.has(b.gpm("init"), "wrote ecosystem.toml")
			b.has(b.gpm("jlist"), `"version":"N/A"`)
			b.online("app", 1)
		})
	}
}

func TestAnEndlessStandardInputIsRefused(t *testing.T) {
	b := newBox(t)
	b.withoutRace()
	for _, line := range []string{"start -", "config load app -", "send app -"} {
		zeros, err := os.Open("/dev/zero")
		b.must(err)
		cmd := b.command("gpm", strings.Fields(line)...)
		cmd.Stdin = zeros
		b.has(finish(cmd).String(), "exit 1", " 1M")
		zeros.Close()
	}
}

func TestAPipeInPlaceOfALogBlocksNothing(t *testing.T) {
	b := newBox(t)
	b.withoutRace()
	b.gpm("start", "echo hello; sleep 600", "-n", "app")
	b.must(syscall.Mkfifo(filepath.Join(b.dir, "unread"), 0o644))
	b.must(syscall.Mkfifo(filepath.Join(b.home, "logs", "piped.log"), 0o600))
	b.gpm("start", "echo lost; sleep 600", "-n", "piped", "-o", "unread")
	b.until("the other app's line is shown", func() bool { return strings.Contains(b.logs(), "hello") })
	b.has(b.logs("piped"), "have been lost")
	b.gpm("flush")
}

func TestAVerbThatOnlyPrintsFailsOnAFullDisk(t *testing.T) {
	b := newBox(t)
	b.withoutRace()
	for _, c := range []struct{ line, want string }{
		{"start 'sleep 600' -n app", "exit 0"},
		{"env app", "no space left"},
		{"config get app", "no space left"},
		{"startup --print --user", "no space left"},
		{"restart app", "exit 0"},
	} {
		b.has(finish(b.command("/bin/sh", "-c", "gpm "+c.line+" >/dev/full")).String(), c.want)
	}
}
