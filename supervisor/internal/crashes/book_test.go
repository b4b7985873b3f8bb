package crashes

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor/internal/store/saved"
	"gpm/supervisor/secret"
)

var dawn = time.Date(2026, 1, 31, 5, 0, 0, 0, time.UTC)

func newBook(t *testing.T) *Book {
	home := t.TempDir()
	b := Open(home, "web", logs.NewStore(home, ipc.FileStem), func() *secret.Masker { return nil })
	t.Cleanup(b.Sync)
	return b
}

func crash(minute, code int, output ...string) Crash {
	exit := ipc.Exit{Time: dawn.Add(time.Duration(minute) * time.Minute), Code: code}
	return Crash{Incident: ipc.Incident{Exit: exit, Revision: minute, Output: output}}
}

func summary(t *testing.T, b *Book) (lines []string) {
	b.Sync()
	story, err := Read(b.home, b.app)
	if err != nil {
		t.Fatal(err)
	}
	for _, group := range story.Crashes {
		lines = append(lines, fmt.Sprint(group.Count, " ", group.FirstRevision, "-", group.Revision, " ", group.Error))
	}
	return lines
}

func TestCrashesAreGroupedByTheirError(t *testing.T) {
	b := newBook(t)
	b.Add(crash(1, 1, "error: no order 17 of 9f8e7d6c-1a2b-4c3d-8e9f-0a1b2c3d4e5f"))
	b.Add(crash(2, 1, "error: no disk"))
	b.Add(crash(3, 1, "error: no order 4711 of abcdefab-cdef-4abc-9def-abcdefabcdef"))
	b.Add(crash(4, 2))
	b.Add(crash(5, 3))
	b.Add(crash(6, 137, "error: no disk"))
	secret := crash(7, 2, "error: a secret")
	secret.Unkept = true
	b.Add(secret)
	want := []string{
		"2 4-7 exited with code 2", "1 6-6 exited with code 137", "1 5-5 exited with code 3",
		"2 1-3 error: no order 4711 of abcdefab-cdef-4abc-9def-abcdefabcdef", "1 2-2 error: no disk",
	}
	if got := summary(t, b); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyTheProcesssOwnLastErrorIsBlamed(t *testing.T) {
	handled := []string{"Error: handled", "    at route (/app/a.js:1:1)"}
	for want, test := range map[string]struct {
		age        time.Duration
		after, own []string
	}{
		"Error: handled":      {time.Second, []string{"closing"}, append(handled, "closing")},
		"cannot go on":        {5 * time.Second, []string{"cannot go on"}, append(handled, "cannot go on")},
		"FATAL: no database":  {0, []string{"FATAL: no database"}, append(handled, "FATAL: no database")},
		"error: another's is": {0, nil, []string{"error: another's is"}},
	} {
		c := crash(0, 1, test.own...)
		logged := stream{slices.Concat(handled, test.after), slices.Repeat([]time.Time{dawn.Add(-test.age)}, 3)}
		if got := examine(&c, []stream{logged}, c.Output, nil).Error; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAFileIsBounded(t *testing.T) {
	b := newBook(t)
	flood := slices.Repeat([]string{strings.Repeat("x", 1500)}, 300)
	for code := range 2 * mostErrors {
		if code >= 2*mostErrors-2 {
			b.Add(crash(code, 0, flood...))
		}
		b.Add(crash(code, 1+code, "short"))
	}
	groups := len(summary(t, b))
	if file, err := os.Stat(string(saved.CrashesOf(b.home, b.app))); groups != mostErrors || file.Size() > 64<<10 {
		t.Errorf("%d groups in %v, %v", groups, file, err)
	}
}

func TestTheChangeBeforeIsOneThatTheProcessRanWith(t *testing.T) {
	c := crash(10, 1)
	at := func(minute int) time.Time { return dawn.Add(time.Duration(minute) * time.Minute) }
	c.Changes = []ipc.Change{
		{Time: at(11), Type: ipc.EventConfig},
		{Time: at(9), Type: ipc.EventDeployFailed, Revision: 11},
		{Time: at(8), Type: ipc.EventDeployed, Revision: 10},
		{Time: at(7), Type: ipc.EventConfig},
	}
	if after := changeBefore(&c); *after != c.Changes[2] {
		t.Error(after)
	}
}
