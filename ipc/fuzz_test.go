package ipc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func seed(f *testing.F, texts ...string) {
	for _, text := range texts {
		f.Add(text)
	}
}

func FuzzSize(f *testing.F) {
	seed(f, "512m", "1.5 gib", "1000", "0", "-1", "nan", "inf", "1e99t", "kb", "1ib", "8191t")
	f.Fuzz(func(t *testing.T, word string) {
		size, err := parseSize(word)
		if err != nil {
			return
		}
		exact, err := parseSize(fmt.Sprint(uint64(size)))
		shown, _ := parseSize(strings.ToLower(size.String())) // It is rounded, perhaps to above the limit.
		if err != nil || exact != size || size < 1<<52 && math.Abs(float64(shown)-float64(size)) > 0.06*float64(size) {
			t.Errorf("%q is %d, and comes back as %d and %d, %v", word, size, exact, shown, err)
		}
	})
}

func FuzzDuration(f *testing.F) {
	seed(f, "1600", "1m 30s", "1.5d", "366d", "-1", "nand", "1e3", "1µs", "true", "false", "1true", "false5")
	f.Fuzz(func(t *testing.T, word string) {
		span, err := parseDuration(word)
		interval, fault := parseInterval(word)
		if word != "true" && word != "false" && (interval.Duration != span || (fault == nil) != (err == nil)) {
			t.Errorf("%q is %s, %v, but as an interval %s, %v", word, span, err, interval, fault)
		}
		if plain, fault := time.ParseDuration(word); err == nil && fault == nil && plain != time.Duration(span) {
			t.Errorf("%q is %s, and to Go %s", word, span, plain)
		}
		var back Duration
		if err := back.UnmarshalText([]byte(span.String())); err != nil || back != span || span < 0 {
			t.Errorf("%q is %s, and comes back as %s, %v", word, span, back, err)
		}
	})
}

func FuzzSignal(f *testing.F) {
	seed(f, "term", "SIGKILL", "sig", "9", "64", "65", "0", "-9", "+1")
	f.Fuzz(func(t *testing.T, word string) {
		if signal, err := ParseSignal(word); err == nil {
			if back, err := ParseSignal(signal.String()); err != nil || back != signal || signal < 1 || signal > 64 {
				t.Errorf("%q is %d, and comes back as %d, %v", word, signal, back, err)
			}
		}
	})
}

func FuzzCounts(f *testing.F) {
	seed(f, "max", "all", "-1", "4097", "0, 1 255", "256", "-9223372036854775808", "2147483648")
	f.Fuzz(func(t *testing.T, word string) {
		number, _ := strconv.Atoi(word)
		count, err := parseCount(word)
		if err == nil && (int(*count) != number || max(number, -number) > MaxInstances) {
			t.Errorf("%q is %d instances", word, *count)
		}
		parallel, err := parseParallel(word)
		if err == nil && word != "all" && (int(parallel) != number || number < 0) {
			t.Errorf("%q is %d at a time", word, parallel)
		}
		invalid := func(code int) bool { return code < 0 || code > 255 }
		if codes, _ := parseCodes(word); slices.ContainsFunc(codes, invalid) {
			t.Errorf("%q is the codes %d", word, codes)
		}
	})
}

func FuzzLists(f *testing.F) {
	seed(f, `-a "b c" --k="v w" 'x' it's`, "a, b,,c ", `""`, "a\tb\n", `="`, "\xff")
	f.Fuzz(func(t *testing.T, line string) {
		words, err := parseWords(line)
		if err != nil {
			return
		}
		plain := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n\f\r", r) })
		if !strings.ContainsAny(line, `"'`) && !slices.Equal(words, plain) {
			t.Errorf("%q is the words %q", line, words)
		}
		quoted, _ := parseWords(`a "` + line + `" b`)
		if !strings.Contains(line, `"`) && !slices.Equal(quoted, Words{"a", line, "b"}) {
			t.Errorf("%q in quotes is the words %q", line, quoted)
		}
		list, _ := parseList(line)
		if back, _ := parseList(strings.Join(list, ",")); !slices.Equal(back, list) || slices.Contains(list, "") {
			t.Errorf("%q is the list %q, and comes back as %q", line, list, back)
		}
	})
}

// A spec that is taken is saved as JSON, and the next daemon must read the same.
func FuzzSpecReadsBack(f *testing.F) {
	seed(f,
		`{"args":"a 'b c'","instances":"max","parallel":"all","watch":true,`+
			`"watch_poll":true,"filter_env":"a,b","stop_exit_codes":[0]}`,
		`{"env":{"A":[1]},"env_x":{"B":null},"config":{"a":1e999},`+
			`"max_memory_restart":"1.5G","config_signal":34,"merge_logs":false}`,
		`null`, `{"args":[null]}`, `{"name":null,"out":false,"filter_env":[]}`)
	f.Fuzz(func(t *testing.T, text string) {
		var spec, back Spec
		if json.Unmarshal([]byte(text), &spec) != nil {
			return
		}
		saved, err := json.Marshal(spec)
		if err == nil {
			err = json.Unmarshal(saved, &back)
		}
		if again, _ := json.Marshal(back); err != nil || !bytes.Equal(again, saved) {
			t.Errorf("%s comes back as %s, %v", saved, again, err)
		}
	})
}

func FuzzMetricLabel(f *testing.F) {
	seed(f, "web", "a\"} 1\nforged{a=\"", `\`, `\n`)
	series := regexp.MustCompile(`^# HELP m h\n# TYPE m gauge\nm\{app="((?:[^"\\\n]|\\["\\n])*)"\} 1\n$`)
	f.Fuzz(func(t *testing.T, name string) {
		text := Metrics{
			{Name: "m", Type: "gauge", Help: "h",
				Samples: []Sample{{Labels: map[string]string{"app": name}, Value: 1}}},
		}.String()
		parts := series.FindStringSubmatch(text)
		unescape := strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n")
		if utf8.ValidString(name) && (parts == nil || unescape.Replace(parts[1]) != name) {
			t.Errorf("%q is written as %q", name, text)
		}
	})
}

// That the name comes back shows that no two names share a file.
func FuzzFileStem(f *testing.F) {
	seed(f, "..", "../x", "a%2Fb", strings.Repeat("é", 40), "x"+strings.Repeat("/", 79), strings.Repeat("% ", 40))
	f.Fuzz(func(t *testing.T, name string) {
		stem := FileStem(name)
		longest := "." + FileStem(name+"-error") + "-999999.log.20060102T150405.000000Z.gz" + fmt.Sprint(math.MaxInt64)
		back, err := url.PathUnescape(stem)
		if checkName(name) == nil &&
			(err != nil || back != name || strings.ContainsAny(stem, "/\x00") || len(longest) > 255) {
			t.Errorf("%q has the file %q", name, stem)
		}
	})
}

// Only nesting counts towards the limit, and no bracket in a string does.
func FuzzNesting(f *testing.F) {
	seed(f, "[{", "]}", `\`, `"[`, `\"]`)
	f.Fuzz(func(t *testing.T, text string) {
		quoted := string(Quote(text))
		value := strings.Repeat("["+quoted+",", deepestJSON) + quoted + strings.Repeat("]", deepestJSON)
		if fits, over := CheckJSON([]byte(value)), CheckJSON([]byte("["+value+"]")); fits != nil || over == nil {
			t.Errorf("with %q, the limit gives %v, and one more %v", text, fits, over)
		}
	})
}

func FuzzEnvIsReadAsAnyMap(f *testing.F) {
	for _, seed := range []string{
		`{}`, `null`, `{"a":"b"}`, `{"a":"b","a":":","":","}`, `{"a":"\"","b":"\u00e9"}`, `{"a": "b"}`, `{"a":1,"b":2}`,
		`{"a":{"b":"c"},"d":null}`, `["a","b"]`, "{\"a\":\"\xff\"}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var got Env
		var want map[string]string
		gotErr, wantErr := json.Unmarshal(data, &got), json.Unmarshal(data, &want)
		if (gotErr == nil) != (wantErr == nil) || !reflect.DeepEqual(got, Env(want)) {
			t.Errorf("got %q, %v; want %q, %v", got, gotErr, want, wantErr)
		}
	})
}
