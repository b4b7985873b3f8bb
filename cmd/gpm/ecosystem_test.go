//go:build linux

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

type probe struct {
	Argv []string
	Cwd  string
	Env  map[string]string
}

// probes waits for the line that each of an app's instances prints.
func (b *box) probes(app string, count int) (probes []probe) {
	b.Helper()
	b.until(app+" has reported", func() bool { return strings.Count(b.logs(app), "PROBE {") >= count })
	for line := range strings.Lines(b.logs(app)) {
		if _, text, found := strings.Cut(line, "PROBE "); found {
			var p probe
			b.must(json.Unmarshal([]byte(text), &p))
			probes = append(probes, p)
		}
	}
	return probes
}

func TestEcosystemCases(t *testing.T) {
	t.Parallel()
	cases, _ := filepath.Glob("../internal/ecosystem/testdata/*/expect.json")
	if len(cases) == 0 {
		t.Fatal("there is no case")
	}
	for _, path := range cases {
		folder := filepath.Dir(path)
		t.Run(filepath.Base(folder), func(t *testing.T) {
			need(t, "npm")
			b := nodeBox(t)
			b.dir = filepath.Join(b.root, filepath.Base(folder))
			b.must(os.CopyFS(b.dir, os.DirFS(folder)))
			var expected struct {
				File  string
				Flags []string
				Apps  map[string]struct {
					probe
					Instances any
				}
			}
			b.must(json.Unmarshal([]byte(b.read("expect.json")), &expected))

			output := b.gpm(append([]string{"start", expected.File}, expected.Flags...)...)
			if !strings.Contains(folder, "unknown") {
				b.lacks(output, "unknown", "outside")
			}
			total := 0
			for name, want := range expected.Apps {
				count := len(b.ls(name))
				if want.Instances != "max" {
					b.same(count, want.Instances)
				} else if declared := *b.describe(name).Spec.Instances; declared != 0 { // The file has counted the CPUs itself.
					b.same(count, declared)
				}
				probes := b.probes(name, count)
				b.same(len(probes), count)
				for _, got := range probes {
					if !reflect.DeepEqual(got, want.probe) {
						t.Errorf("%s: got %q, want %q", name, got, want.probe)
					}
				}
				total += len(b.online(name, count))
			}
			b.same(len(b.ls()), total)
		})
	}
}
