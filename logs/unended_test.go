package logs

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"gpm/ipc"
)

func TestOutputWithoutANewline(t *testing.T) {
	store, path := NewStore(t.TempDir(), ipc.FileStem), filepath.Join(t.TempDir(), "copy")
	c, pipes := captureAs(t, store.Open("app"), Output{Copies: []Copy{{Path: path}}, DateFormat: "[at]"})
	var copied string
	step := func(stream int, written, added string) {
		t.Helper()
		_, _ = pipes[stream].WriteString(written)
		copied += added
		for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(5 * time.Millisecond) {
			if got, _ := os.ReadFile(path); string(got) == copied {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("the copy has %q, not %q", got, copied)
			}
		}
	}
	step(0, "whole\ncaf\xc3", "at: whole\nat: caf")
	step(0, "\xa9\nnext", "é\nat: next")
	step(1, "other\n", "\nat: other\n")
	step(0, " one", "at:  one")
	pipes[0].Close()
	step(1, "", "\n")

	if tail := c.Flush(); !slices.Equal(tail, []string{"whole", "café", "next", "other", " one"}) {
		t.Errorf("the last lines are %q", tail)
	}
	var pieces []string
	for _, line := range last(t, store, 100, "app") {
		piece := string(line.Text)
		if line.Partial {
			piece += "+"
		}
		pieces = append(pieces, piece)
	}
	if !slices.Equal(pieces, []string{"whole", "caf+", "é", "next+", "other", " one+", ""}) {
		t.Errorf("the log has %q", pieces)
	}
}

func TestMoveKeepsArchivesAndWhatWasThere(t *testing.T) {
	store := NewStore(t.TempDir(), ipc.FileStem)
	for _, app := range []string{"new", "old", "old"} {
		l := store.Open(app)
		l.RotateBy(Rotation{MaxSize: 1, Retain: 5})
		l.Note(0, app)
		l.Close()
	}
	for range 2 {
		if err := store.Move("old", "new"); err != nil || len(last(t, store, 9, "new")) != 3 {
			t.Fatal(err, last(t, store, 9, "new"))
		}
	}
	if apps := store.Apps(); !slices.Equal(apps, []string{"new"}) {
		t.Errorf("the apps are %q", apps)
	}
}
