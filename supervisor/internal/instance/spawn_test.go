package instance

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
)

// silentAuthority is a balancer whose orders for a certificate never end.
type silentAuthority struct{}

func (silentAuthority) Open(context.Context, *revision.Revision) error { return nil }

func (silentAuthority) Certify(ctx context.Context, _ *revision.Revision) ([]string, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// pendingSpawn goes as far as the spawn itself, and stays there until finish is closed.
type pendingSpawn struct {
	*run
	prepared chan error
	finish   chan struct{}
}

func askForSpawn(order *spawnOrder, r *revision.Revision) *pendingSpawn {
	s := &pendingSpawn{newRun(model.Launch{Revision: r}, "", nil, nil), make(chan error, 1), make(chan struct{})}
	turn := order.take(r)
	go func() {
		defer turn.end()
		s.prepared <- prepareSpawn(s.run, turn, silentAuthority{})
		<-s.finish
	}()
	return s
}

func expectPrepared(t *testing.T, spawns []*pendingSpawn, want ...bool) {
	t.Helper()
	synctest.Wait()
	var got []bool
	for _, s := range spawns {
		got = append(got, len(s.prepared) > 0)
	}
	if !slices.Equal(got, want) {
		t.Errorf("prepared: %v, not %v", got, want)
	}
}

func TestAStoppedSpawnWaitsForNothingAndKeepsTheOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var order spawnOrder
		r := new(revision.Revision)
		spawns := []*pendingSpawn{askForSpawn(&order, r), askForSpawn(&order, r), askForSpawn(&order, r)}
		expectPrepared(t, spawns, true, false, false)

		spawns[1].retire()
		close(spawns[1].finish)
		expectPrepared(t, spawns, true, true, false)

		close(spawns[0].finish)
		expectPrepared(t, spawns, true, true, true)
		close(spawns[2].finish)
		if stopped, last := <-spawns[1].prepared, <-spawns[2].prepared; !errors.Is(stopped, context.Canceled) || last != nil {
			t.Errorf("the stopped spawn got %v, and the last got %v", stopped, last)
		}
	})
}

func TestAnOrderForACertificateHoldsUpNoStopAndNoOtherRevision(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var order spawnOrder
		withTLS := &revision.Revision{Routing: revision.Routing{TLS: new(revision.TLS)}}
		spawns := []*pendingSpawn{askForSpawn(&order, withTLS), askForSpawn(&order, new(revision.Revision))}
		expectPrepared(t, spawns, false, true)
		spawns[0].retire()
		expectPrepared(t, spawns, true, true)
		close(spawns[0].finish)
		close(spawns[1].finish)
	})
}
