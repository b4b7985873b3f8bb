package readiness

import (
	"fmt"
	"strings"
	"testing"

	"gpm/supervisor/internal/sockets/addr"
	"gpm/supervisor/internal/sockets/port"
)

func addresses(t *testing.T, text string) (all []addr.Address) {
	for word := range strings.FieldsSeq(text) {
		if word[0] == ':' {
			word = "127.0.0.1" + word
		}
		address, err := port.ParseAddress(word, "/app")
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, address)
	}
	return all
}

func inputs(text string) Inputs {
	in := Inputs{}
	for item := range strings.SplitSeq(text, ";") {
		name, value, _ := strings.Cut(item, "=")
		in[name] = value
	}
	return in
}

func TestJudge(t *testing.T) {
	for name, c := range map[string]struct {
		policy                  Policy
		had, has, before, after string
		port                    uint16
		index                   int
		enough                  bool
		lacks                   string
		moves                   int
	}{
		"the same":            {had: ":3000", has: ":3000 :9100", enough: true},
		"another port":        {had: ":3000", has: ":9100", lacks: "127.0.0.1:3000"},
		"a wider host":        {had: ":3000", has: "0.0.0.0:3000", enough: true},
		"a narrower host":     {had: "0.0.0.0:3000", has: ":3000", lacks: "0.0.0.0:3000"},
		"both families apart": {had: "[::]:3000", has: "0.0.0.0:3000 [::]:3000", enough: true},
		"a host by a variable": {
			had: "0.0.0.0:3000", has: ":3000", after: "HOST=127.0.0.1", enough: true, moves: 1,
		},
		"a variable": {
			had: ":3000", has: ":4000", before: "PORT=3000", after: "PORT=4000", enough: true, moves: 1,
		},
		"both hosts of a port": {
			had: ":3000 [::1]:3000", has: ":4000 [::1]:4000", after: "PORT=4000", enough: true, moves: 1,
		},
		"not where it was sent": {
			had: ":3000", has: ":9100", before: "PORT=3000", after: "PORT=4000", lacks: "127.0.0.1:3000",
		},
		"back to a default": {had: ":3000", has: ":8080", before: "PORT=3000", enough: true, moves: 1},
		"an argument": {
			had: ":3000", has: ":4000", before: "args=-v", after: "args=-v -p 4000", enough: true, moves: 1,
		},
		"a base and an index": {
			had: ":3002", has: ":4002", before: "P=3000", after: "P=4000", index: 2, enough: true, moves: 1,
		},
		"an unrelated variable": {
			had: ":3000", has: ":3001", before: "BUILD=41", after: "BUILD=42", lacks: "127.0.0.1:3000",
		},
		"a new side port": {had: ":3000", has: ":9100", after: "METRICS_PORT=9100", lacks: "127.0.0.1:3000"},
		"a variable beside PORT": {
			had: ":3000", has: ":9100", before: "PORT=3000", after: "PORT=3000;B=9100", lacks: "127.0.0.1:3000",
		},
		"an argument over PORT": {
			had: ":3000", has: ":4000", before: "PORT=3000", after: "PORT=3000;the args=4000", enough: true, moves: 1,
		},
		"an upstream's host": {
			had: "0.0.0.0:3000", has: ":3000", after: "URL=redis://localhost", lacks: "0.0.0.0:3000",
		},
		"a new side flag": {
			had: ":3000", has: ":9100", after: "args=--admin-addr :9100", lacks: "127.0.0.1:3000",
		},
		"a side port that moves": {
			had: ":3000 :9100", has: ":3000 :9200", before: "METRICS=9100", after: "METRICS=9200",
			enough: true, moves: 1,
		},
		"a path": {
			had: "unix:a.sock", has: "unix:b.sock", before: "S=a.sock", after: "S=b.sock", enough: true, moves: 1,
		},
		"a restart drops one": {
			policy: Some, had: ":3000 :9100", has: ":3000", enough: true, lacks: "127.0.0.1:9100",
		},
		"a restart keeps none":     {policy: Some, had: ":3000", has: ":9100", lacks: "127.0.0.1:3000"},
		"an accepted move":         {policy: Any, had: ":3000 :9100", has: ":4000 :9100", enough: true, moves: 1},
		"an accepted move to come": {policy: Any, had: ":3000 :9100", has: ":9100", lacks: "127.0.0.1:3000"},
		"a declared port":          {port: 3000, has: ":9100", lacks: "port 3000"},
		"that port and an index":   {port: 3000, index: 1, has: ":3001", enough: true},
	} {
		t.Run(name, func(t *testing.T) {
			change := Compare(inputs(c.before), inputs(c.after))
			v := Expected{c.policy, addresses(t, c.had), c.port, c.index, change}.Judge(addresses(t, c.has))
			got, want := fmt.Sprint(v.Enough, v.Lacks(), len(v.Moves)), fmt.Sprint(c.enough, c.lacks, c.moves)
			if got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}
