package logs

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gpm/ipc"
)

type collector struct{ lines []Line }

func (c *collector) Flush() error { return nil }

func (c *collector) Line(line Line) error {
	line.Text = bytes.Clone(line.Text)
	c.lines = append(c.lines, line)
	return nil
}

func everything(Line) bool { return true }

func last(t *testing.T, store *Store, n int, apps ...string) []Line {
	t.Helper()
	var c collector
	if err := store.Read(t.Context(), Query{Apps: apps, Selects: everything, Lines: n}, &c); err != nil {
		t.Fatal(err)
	}
	return c.lines
}

func capture(t *testing.T, log *Log, instance int) (*Capture, [2]*os.File) {
	t.Helper()
	return captureAs(t, log, Output{Instance: instance})
}

func captureAs(t *testing.T, log *Log, output Output) (*Capture, [2]*os.File) {
	t.Helper()
	var readers [2]int
	var writers [2]*os.File
	for i := range readers {
		var ends [2]int
		if err := syscall.Pipe(ends[:]); err != nil {
			t.Fatal(err)
		}
		_ = syscall.SetNonblock(ends[0], true)
		readers[i] = ends[0]
		writers[i] = os.NewFile(uintptr(ends[1]), "pipe")
		t.Cleanup(func() { writers[i].Close() })
	}
	return log.Capture(output, readers[0], readers[1]), writers
}

func TestLinesSurviveAnyChunking(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		var written []byte
		for range 200 {
			length := random.IntN(200)
			if random.IntN(100) == 0 {
				length = longestLine - 2 + random.IntN(5) + random.IntN(2)*longestLine
			}
			written = append(append(written, bytes.Repeat([]byte{byte(11 + random.IntN(245))}, length)...), '\n')
		}
		written = append(written, "no newline"...)

		store := NewStore(t.TempDir(), ipc.FileStem)
		c, pipes := capture(t, store.Open("app"), 0)
		for rest := written; len(rest) > 0; {
			n, _ := pipes[0].Write(rest[:min(len(rest), 1+random.IntN(100_000))])
			rest = rest[n:]
		}
		pipes[0].Close()
		tail := c.Flush()

		var read []byte
		for _, line := range last(t, store, 1000, "app") {
			read = append(read, line.Text...)
			if !line.Partial {
				read = append(read, '\n')
			}
		}
		if !bytes.Equal(read, append(written, '\n')) || len(tail) != tailLines || tail[tailLines-1] != "no newline" {
			t.Fatalf("seed %d: wrote %d bytes, read %d, and %d last lines", seed, len(written), len(read), len(tail))
		}
	}
}

func TestHistoryIsMergedByTime(t *testing.T) {
	store := NewStore(t.TempDir(), ipc.FileStem)
	random := rand.New(rand.NewPCG(1, 0))
	apps := []string{"a", "b/../c", "d e"}
	logs := []*Log{store.Open(apps[0]), store.Open(apps[1]), store.Open(apps[2])}
	var written []string
	for i := range 3000 {
		written = append(written, fmt.Sprint(i, strings.Repeat(".", random.IntN(100))))
		logs[random.IntN(3)].Note(0, written[i])
	}
	for _, n := range []int{0, 1, 17, 3000, 5000} {
		var got []string
		for _, line := range last(t, store, n, apps...) {
			got = append(got, string(line.Text))
		}
		if !slices.Equal(got, written[max(len(written)-n, 0):]) {
			t.Errorf("the last %d lines are wrong", n)
		}
	}
	if !slices.Equal(store.Apps(), apps) {
		t.Errorf("the apps are %q", store.Apps())
	}
}

func TestRotationKeepsTheNewestLinesWhole(t *testing.T) {
	store := NewStore(t.TempDir(), ipc.FileStem)
	log := store.Open("app")
	log.RotateBy(Rotation{MaxSize: 1000, Retain: 3})
	for i := range 500 {
		log.Note(0, fmt.Sprint(i))
	}
	archives := archivesOf(store.Path("app"))
	for _, path := range archives {
		if data, _ := os.ReadFile(path); len(data) > 1000 || len(data) < 900 || data[len(data)-1] != '\n' {
			t.Errorf("%s has %d bytes", path, len(data))
		}
	}
	lines := last(t, store, -1, "app")
	for i, line := range lines {
		if string(line.Text) != fmt.Sprint(500-len(lines)+i) {
			t.Fatalf("line %d is %s", i, line.Text)
		}
	}
	if len(archives) != 3 || len(lines) < 75 {
		t.Errorf("%d archives hold %d lines", len(archives), len(lines))
	}
}

func TestAnyGunzipReadsACompressedArchive(t *testing.T) {
	path := t.TempDir() + "/archive"
	text := bytes.Repeat([]byte("0123456789\n"), memberSize/4)
	if err := errors.Join(os.WriteFile(path, text, 0o600), compress(path)); err != nil {
		t.Fatal(err)
	}
	packed, _ := os.ReadFile(path + compressed)
	unzipper, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	if read, err := io.ReadAll(unzipper); err != nil || !bytes.Equal(read, text) {
		t.Errorf("read %d of %d bytes: %v", len(read), len(text), err)
	}
}
