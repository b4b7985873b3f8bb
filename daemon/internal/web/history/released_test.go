package history

import (
	"slices"
	"testing"
	"time"
)

func TestReleasedChartsOpenWhole(t *testing.T) {
	h := Open("../../../testdata/home-8acd12c/charts")
	written := time.Unix(1798776795, 0)
	for _, c := range []struct {
		app  string
		span Span
		want Point
	}{
		{"web", Hour, Point{
			Step: 179877678, Revision: 2, Samples: 1, Deploys: 1, Failures: 1,
			Load: Load{Rate: 8.18, P50: 1.0899999, P99: 1.54, CPU: 5.8, Memory: 91639808},
		}},
		{"till", Day, Point{
			Step: 5995922, Revision: 1, Samples: 2, Deploys: 1, Crashes: 1, Load: Load{CPU: 0.8, Memory: 44466176},
		}},
	} {
		if !slices.Contains(h.Points(c.app, c.span, written), c.want) {
			t.Errorf("%s lacks the point %+v", c.app, c.want)
		}
	}
}
