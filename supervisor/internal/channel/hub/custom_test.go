package hub

import (
	"fmt"
	"strings"
	"testing"

	"gpm/ipc"
)

func TestWhatIsKeptIsBoundedAndStaysCurrent(t *testing.T) {
	var s Custom
	for i := range 2 * mostItems {
		s.Hear(ipc.CustomMetrics, fmt.Appendf(nil, `{"m%d":{"value":1},"m0":{"value":"%[1]d.5","unit":"ms"}}`, i))
		s.Hear(ipc.CustomAction, fmt.Appendf(nil, `{"action_name":"a%d"}`, i/2*3))
	}
	s.Hear(ipc.CustomOptions, []byte(`{"huge":"`+strings.Repeat("x", longestItem)+`"}`))
	s.Hear(ipc.CustomMetrics, []byte(`7`))
	got := s.Get()
	if len(got.Metrics) != mostItems || len(got.Actions) != mostItems || len(got.Options) != 0 || !got.Dropped {
		t.Errorf("%d metrics, %d actions, %d options", len(got.Metrics), len(got.Actions), len(got.Options))
	}
	if number, is := got.Read("m0").Number(); !is || number != 2*mostItems-0.5 {
		t.Error(got.Read("m0"))
	}
}
