package store

import (
	"slices"
	"syscall"
	"testing"
	"testing/synctest"

	"gpm/supervisor/internal/revision"
)

// flakyEntries fails two of every three writes, and lists the writes that succeed.
type flakyEntries struct {
	tries  int
	writes []string
}

func (f *flakyEntries) Put(key string, _ []byte, _ ...int) error { return f.write("put " + key) }

func (f *flakyEntries) Delete(key string) error { return f.write("delete " + key) }

func (f *flakyEntries) write(what string) error {
	f.tries++
	if f.tries%3 != 0 {
		return syscall.ENOBUFS
	}
	f.writes = append(f.writes, what)
	return nil
}

func TestAWriteReturnsOnlyOnceTheKeeperHasIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		entries := new(flakyEntries)
		expect := func(writes ...string) {
			t.Helper()
			if !slices.Equal(entries.writes, writes) {
				t.Errorf("the keeper got %q, want %q", entries.writes, writes)
			}
			entries.writes = nil
		}
		k := NewKeeper(entries, "web", Record{})
		k.Put(Record{State: []byte("one"), Revisions: map[int]*revision.Revision{1: {Number: 1}}})
		expect("put web/revision/1", "put web")

		second := Record{State: []byte("two"), Revisions: map[int]*revision.Revision{2: {Number: 2}}}
		k.Put(second)
		expect("put web/revision/2", "put web", "delete web/revision/1")
		k.Put(second)
		expect()
		k.Delete()
		expect("delete web", "delete web/revision/2")
	})
}
