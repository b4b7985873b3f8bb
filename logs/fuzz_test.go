package logs

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func FuzzLineReadsBack(f *testing.F) {
	f.Add([]byte("listening on 3000"), uint16(1), uint32(0), false)
	f.Add([]byte("2026-01-31T09:15:04.271828Z - gpm+ \xff "), uint16(0), uint32(1<<31), true)
	f.Add([]byte(""), uint16(4096), uint32(1), true)
	f.Fuzz(func(t *testing.T, text []byte, index uint16, seconds uint32, partial bool) {
		if line, whole := parse("app", text); whole && !bytes.HasSuffix(text, line.Text) {
			t.Errorf("%q has the text %q", text, line.Text)
		}
		now, instance, stream := time.Unix(int64(seconds), 271828000), int(index)+NoInstance, Err
		if partial {
			stream += continued
		}
		line, whole := parse("app", append(appendPrefix(nil, now, instance, stream), text...))
		if !whole || !line.Time.Equal(now) || line.Instance != instance ||
			line.Stream != Err || line.Partial != partial || !bytes.Equal(line.Text, text) {
			t.Errorf("%q comes back as %+v, %v", text, line, whole)
		}
	})
}

func FuzzDateFormat(f *testing.F) {
	for _, seed := range []string{"YYYY-MM-DD HH:mm:ss.SSS Z", "[at] dddd d H", "[", "[]]", "ZZZ\xff"} {
		f.Add(seed, uint32(1e9))
	}
	f.Fuzz(func(t *testing.T, format string, seconds uint32) {
		now := time.Unix(int64(seconds), 0).UTC()
		text := DateFormat(format).Format(now)
		if len(text) > len("+00:00")*len(format) {
			t.Errorf("%q grows to %q", format, text)
		}
		got := DateFormat("[" + format + "]YYYY-MM-DD HH:mm:ss").Format(now)
		if !strings.Contains(format, "]") && got != format+now.Format(time.DateTime) {
			t.Errorf("%q in brackets gives %q", format, got)
		}
	})
}

// The input is both a log to compress, and a damaged archive.
func FuzzArchive(f *testing.F) {
	f.Add([]byte("a line\n"))
	f.Add([]byte("123456789012" + lengthField + "\x00\x00\x00\x00"))
	f.Add([]byte("123456789012" + lengthField + "\x18\x00\x00\x00\xff\xff\xff\xff"))
	path := filepath.Join(f.TempDir(), "log")
	read := func(t *testing.T, path string) (all []byte) {
		archive, err := os.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer archive.Close()
		for _, p := range membersOf(archive, new(inflated)) {
			data, _ := io.ReadAll(io.NewSectionReader(p, 0, p.size))
			all = append(all, data...)
		}
		return all
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		read(t, path)
		if err := compress(path); err != nil || !bytes.Equal(read(t, path+compressed), data) {
			t.Errorf("%q does not come back: %v", data, err)
		}
	})
}
