package task

import (
	"errors"
	"slices"
	"testing"

	"gpm/ipc"
)

// recorder is a queue that keeps the result of each task that ends.
type recorder struct {
	Queue
	results []error
}

func (r *recorder) step() { r.Step(func(err error) { r.results = append(r.results, err) }) }

func (r *recorder) expect(t *testing.T, results ...error) {
	t.Helper()
	if !slices.EqualFunc(r.results, results, errors.Is) {
		t.Fatalf("the results are %v, want %v", r.results, results)
	}
}

func parkedUntil(woken *bool) *Task {
	t := new(Task)
	t.Body = func() error { return t.Park(func() bool { return *woken }) }
	return t
}

// withSlowWork returns a background task whose work goes on, even after a cancellation, until finish is called.
func withSlowWork() (_ *Task, finish func()) {
	var done func(error)
	t := &Task{Background: true}
	t.Body = func() error {
		return t.Aside(func(whenDone func(error)) func() {
			done = whenDone
			return func() {}
		})
	}
	return t, func() { done(nil) }
}

func TestOnlyABackgroundTaskRunsBesideAParkedTask(t *testing.T) {
	var q recorder
	var woken bool
	q.Add(parkedUntil(&woken))
	q.Add(&Task{Body: func() error { return nil }})
	q.step()
	if !q.HasRoomBeside() {
		t.Fatal("a parked task has no room beside it")
	}
	beside, finish := withSlowWork()
	q.AddBeside(beside)
	q.step()
	if q.HasRoomBeside() {
		t.Fatal("there is room for a second task beside the parked task")
	}
	finish()
	q.step()
	if beside.Cancelled() != nil || !q.HasRoomBeside() {
		t.Fatalf("the task beside has not ended by itself: %v", beside.Cancelled())
	}
	q.expect(t)

	woken = true
	q.step()
	q.expect(t, nil, nil)
}

func TestAWokenTaskPreemptsTheTaskBesideAndWaitsForItsWork(t *testing.T) {
	var q recorder
	var woken bool
	q.Add(parkedUntil(&woken))
	q.step()
	beside, finish := withSlowWork()
	q.AddBeside(beside)
	q.step()

	woken = true
	q.step()
	if !errors.Is(beside.Cancelled(), errPreempted) {
		t.Fatalf("the task beside is not preempted: %v", beside.Cancelled())
	}
	q.expect(t)
	finish()
	q.step()
	q.expect(t, nil)
}

func TestACommandPreemptsABackgroundTask(t *testing.T) {
	var q recorder
	background, finish := withSlowWork()
	q.Add(background)
	q.step()
	q.Add(&Task{Body: func() error { return nil }})
	q.step()
	q.expect(t)
	finish()
	q.step()
	q.expect(t, errPreempted, nil)
}

func TestAStopInterruptsAParkedTask(t *testing.T) {
	var q recorder
	parked := q.Add(parkedUntil(new(false)))
	q.step()
	q.Add(&Task{Interrupts: ipc.Stop, Body: func() error { return nil }})
	q.step()
	if parked.Cancelled() == nil {
		t.Fatal("the parked task is not cancelled")
	}
	q.expect(t, parked.Cancelled(), nil)
}
