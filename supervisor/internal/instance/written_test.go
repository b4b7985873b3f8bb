package instance

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestAWrittenFileIsForgottenAfterItsLastRevision(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shared Shared
		deleted, successor := NewGroup(Needs{Shared: &shared}), NewGroup(Needs{Shared: &shared})
		shared.written.add("/srv/1/out.log", writer{deleted, "web", 1})
		shared.written.add("/srv/web.pid", writer{deleted, "web", 1})
		deleted.ForgetFiles(1)
		shared.written.add("/srv/web.pid", writer{successor, "web", 1})
		isListed := func(path string) bool {
			_, apps := shared.WritesFor(path)
			return slices.Contains(apps, "web")
		}

		time.Sleep(writtenGrace / 2)
		if !isListed("/srv/1/out.log.1") {
			t.Error("a last archive would pass for a change")
		}
		time.Sleep(writtenGrace)
		if isListed("/srv/1/out.log") || !isListed("/srv/web.pid") {
			t.Errorf("only the successor's file should be listed: %v", shared.written.writers)
		}
		successor.ForgetFiles(1)
		time.Sleep(2 * writtenGrace)
		if file, _ := shared.WritesFor("/srv/web.pid"); file != "" || len(shared.written.writers) > 0 {
			t.Errorf("still listed: %v", shared.written.writers)
		}
	})
}
