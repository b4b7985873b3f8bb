package actor

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachSendersWorkRunsOnceAndInOrder(t *testing.T) {
	const senders, each = 8, 2000
	a, ran := Serial(), map[int][]int{}
	var sending sync.WaitGroup
	for sender := range senders {
		sending.Go(func() {
			for i := range each {
				a.Post(func() { ran[sender] = append(ran[sender], i) })
			}
			a.Call(func() {})
		})
	}
	sending.Wait()
	for sender := range senders {
		if got := ran[sender]; len(got) != each || !slices.IsSorted(got) {
			t.Errorf("sender %d: %d ran, sorted: %t", sender, len(got), slices.IsSorted(got))
		}
	}
}

func TestOnlyTheLastWakeUpComes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, passes := time.Now(), make(chan time.Duration, 8)
		a := New(func(batch func()) {
			batch()
			passes <- time.Since(began)
		})
		a.Post(func() {
			a.WakeAt(began.Add(time.Second))
			a.WakeAt(began.Add(time.Minute))
		})
		if first, second := <-passes, <-passes; first != 0 || second != time.Minute {
			t.Errorf("the passes came after %s and %s", first, second)
		}
	})
}
