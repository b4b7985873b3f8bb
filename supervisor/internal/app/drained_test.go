package app

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gpm/ipc"
)

// views stands in for the committer.
type views struct {
	latest atomic.Pointer[View]
	reads  atomic.Int32
}

func (v *views) set(rows ...row) {
	if old := v.latest.Swap(&View{rows: rows, replaced: make(chan struct{})}); old != nil {
		close(old.replaced)
	}
}

func (v *views) awaitDrained() <-chan error {
	ended := make(chan error, 1)
	go func() {
		ended <- awaitDrained(func() *View {
			v.reads.Add(1)
			return v.latest.Load()
		})
	}()
	synctest.Wait()
	return ended
}

func rowOf(key string, status ipc.Status) row {
	return row{key: key, Instance: ipc.Instance{Status: status}}
}

func TestTheWaitForADrainLastsAsLongAsTheDrain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var v views
		v.set(rowOf("kept", ipc.Online), rowOf("shed", ipc.Draining))
		ended := v.awaitDrained()
		reads := v.reads.Load()
		time.Sleep(time.Hour)
		if len(ended) > 0 || v.reads.Load() != reads {
			t.Fatalf("in an hour without change: %d results, %d reads", len(ended), v.reads.Load()-reads)
		}
		v.set(rowOf("kept", ipc.Online), rowOf("shed", ipc.Stopping))
		synctest.Wait()
		if len(ended) > 0 {
			t.Fatal("the wait ended before the process had gone")
		}
		v.set(rowOf("kept", ipc.Draining)) // A later command's drain is not waited for.
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
}

func TestTheWaitForADrainNamesAProcessThatOutlastsSIGKILL(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var v views
		leaving := rowOf("old", ipc.Stopping)
		v.set(leaving)
		ended := v.awaitDrained()
		leaving.stuckPID = 42
		v.set(leaving)
		if err := <-ended; err == nil || !strings.Contains(err.Error(), "pid 42") {
			t.Errorf("got %v", err)
		}
	})
}
