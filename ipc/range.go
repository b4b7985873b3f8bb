package ipc

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"
)

// splitRange splits instances = "2..8" into min_instances and instances, so that both are numbers in JSON.
// A plain count removes an earlier range.
func splitRange(settings Settings) (Settings, error) {
	var instances, least string
	for name := range settings {
		switch findKey(name) {
		case findKey("instances"):
			instances = name
		case findKey("min_instances"):
			least = name
		}
	}
	if instances == "" {
		return settings, nil
	}
	text, _ := settings[instances].(string)
	low, high, isRange := strings.Cut(text, "..")
	if least != "" && isRange {
		return nil, &KeyError{least, errors.New("the range of instances says that too; keep one of them")}
	}
	if least != "" {
		return settings, nil
	}
	settings = maps.Clone(settings)
	settings["min_instances"] = nil
	if isRange {
		end := strings.TrimSpace(high)
		if _, err := parseWhole(strings.TrimSpace(low)); err != nil || end == "" || end == "0" {
			return nil, &KeyError{instances, fmt.Errorf("%q is not a range; write it as 2..8, 1..max or 0..4", text)}
		}
		settings["min_instances"] = low
		settings[instances] = high
	}
	return settings, nil
}

// ScaleDownWait is scale_down_after, or its default.
func (s *Spec) ScaleDownWait() Duration { return cmp.Or(s.ScaleDownAfter, Duration(5*time.Minute)) }

func (s *Spec) rangeChecks() []KeyError {
	if s.MinInstances == nil {
		return nil
	}
	return []KeyError{
		{"instances", require(s.Instances != nil, "min_instances has no high end; give a range such as 2..8")},
		{"instances", require(*s.MinInstances <= MaxInstances &&
			(s.Instances == nil || *s.Instances <= 0 || *s.MinInstances <= int(*s.Instances)),
			"the range ends below its start; write the low end first, as in 2..8")},
		{"instances", require(s.Schedule == "", "a job has no load to follow; give it a number")},
		{"instances", require(s.ExecMode != Fork,
			"a range needs ports that gpm shares; give exec_mode = cluster, or a number of instances")},
	}
}
