package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"gpm/cmd/internal/cpuprofile"
)

// Profile prints the hottest functions. Paths inside folder are printed relative to it.
func (s Screen) Profile(summary *cpuprofile.Summary, folder string) {
	s.Printf("\nbusy for %.0fms of %.0fms (%.0f%%)\n",
		summary.Busy, summary.Duration, 100*summary.Busy/max(summary.Duration, 1))
	if len(summary.Functions) == 0 {
		return
	}
	s.functions("by self time", summary.Functions, summary.Busy, folder)
	// Node's own frames are below every request, and would fill the list.
	callers := slices.DeleteFunc(slices.Clone(summary.Functions), func(f cpuprofile.Function) bool {
		return f.File == "" || strings.HasPrefix(f.File, "node:")
	})
	slices.SortStableFunc(callers, func(a, b cpuprofile.Function) int { return cmp.Compare(b.Total, a.Total) })
	if len(callers) > 0 {
		s.functions("by total time", callers, summary.Busy, folder)
	}
}

func (s Screen) functions(order string, functions []cpuprofile.Function, busy float64, folder string) {
	const most, longestName = 10, 40
	share := func(ms float64) string { return fmt.Sprintf("%3.0f%% %5.0fms", 100*ms/busy, ms) }
	rows := [][]string{{"self", "total", order, "where"}}
	for _, f := range functions[:min(len(functions), most)] {
		where := ""
		if f.File != "" {
			where = fmt.Sprintf("%.200s:%d", printable(strings.TrimPrefix(f.File, folder+"/")), f.Line)
		}
		name := runewidth.Truncate(printable(f.Name), longestName, "…")
		rows = append(rows, []string{share(f.Self), share(f.Total), name, where})
	}
	s.Printf("\n")
	s.table(rows)
}
