//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"gpm/ipc"
)

// The files released*_test.go hold gpm to what it has released. They see today's
// code only through the binary, the socket and the public packages, so that it can move.

const moduleRoot = "../.."

// released is a commit of testdata/releases.txt.
type released struct {
	version, source, binary string

	// Its lister prints these.
	Verbs []releasedVerb
	Keys  []ipc.Key
}

type releasedVerb struct {
	Path, Aliases []string
	TakesValue    map[string]bool // by flag, with its dashes
}

// releasedBuilds has a function for each commit, which builds it once.
var releasedBuilds sync.Map

// withEachRelease runs a test for each released commit. Without git's history it skips, except in CI.
func withEachRelease(t *testing.T, test func(*testing.T, *released)) {
	withReleases(t, releaseLines(t), test)
}

// withLastRelease is for a test that no name has gone. The last release passed it against the one before.
func withLastRelease(t *testing.T, test func(*testing.T, *released)) {
	lines := releaseLines(t)
	withReleases(t, lines[len(lines)-1:], test)
}

func releaseLines(t *testing.T) (lines []string) {
	list, err := os.ReadFile("testdata/releases.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(list)) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	return lines
}

func withReleases(t *testing.T, lines []string, test func(*testing.T, *released)) {
	t.Parallel()
	for _, line := range lines {
		commit, lister, _ := strings.Cut(line, " ")
		t.Run(fmt.Sprintf("%.7s", commit), func(t *testing.T) {
			if _, err := outputIn(moduleRoot, "git", "cat-file", "-e", commit+"^{commit}"); err != nil {
				without(t, fmt.Errorf("this needs a git clone with the whole history (git fetch --unshallow): %w", err))
			}
			build := sync.OnceValues(func() (*released, error) { return buildReleased(commit, lister) })
			first, _ := releasedBuilds.LoadOrStore(commit, build)
			build, _ = first.(func() (*released, error))
			old, err := build()
			if err != nil {
				t.Fatal(err)
			}
			test(t, old)
		})
	}
}

func buildReleased(commit, lister string) (*released, error) {
	folder := filepath.Join(bin, commit)
	old := &released{version: commit[:7], source: folder + "/source", binary: folder + "/gpm"}
	const script = `mkdir -p "$2"; git archive -o "$2.tar" "$1"; tar -xf "$2.tar" -C "$2"
		lister=$PWD/cmd/gpm/testdata/$3; cd "$2"
		go build -buildvcs=false -ldflags "-w -X gpm/daemon.Version=$5" -o "$4" ./cmd/gpm
		cp "$lister" cmd/gpm/lister.go; go run -buildvcs=false -ldflags -w ./cmd/gpm; rm cmd/gpm/lister.go`
	listed, err := outputIn(moduleRoot, "sh", "-ec", script, "sh", commit, old.source, lister, old.binary, old.version)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(listed, old); err != nil || len(old.Verbs) == 0 || len(old.Keys) == 0 {
		return nil, fmt.Errorf("%s lists no verbs or no keys: %.200s", lister, listed)
	}
	return old, nil
}

func outputIn(folder, program string, args ...string) ([]byte, error) {
	var errs bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = folder, &errs
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(errs.Bytes()))
	}
	return output, nil
}

// gpm runs a command of the release's that must succeed.
func (old *released) gpm(b *box, args ...string) {
	b.Helper()
	if o := finish(b.command(old.binary, args...)); o.code != 0 {
		b.Fatalf("gpm %q of %s: %s", args, old.version, o)
	}
}
