package app

import (
	"slices"
	"testing"

	"gpm/supervisor/internal/revision"
)

func TestFilesAreForgottenWithTheirRevisionOrTheirApp(t *testing.T) {
	var forgotten []int
	c := &committer{forgetFiles: func(number int) { forgotten = append(forgotten, number) }}
	r := new(revision.Revision)
	for step, change := range []struct {
		view *View
		want []int
	}{
		{&View{revisions: map[int]*revision.Revision{1: r, 2: r}}, nil},
		{&View{revisions: map[int]*revision.Revision{2: r, 3: r}}, []int{1}},
		{&View{revisions: map[int]*revision.Revision{2: r, 3: r}, deleted: true}, []int{1, 2, 3}},
		{&View{revisions: map[int]*revision.Revision{2: r, 3: r}, deleted: true}, []int{1, 2, 3}},
	} {
		c.forgetRevisions(change.view)
		c.applied = change.view
		slices.Sort(forgotten)
		if !slices.Equal(forgotten, change.want) {
			t.Errorf("after step %d: %v, not %v", step, forgotten, change.want)
		}
	}
}
