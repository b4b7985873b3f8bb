package watch

import (
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"
)

// A file counts as the app's own output when it has changed after loopLength reloads in a row,
// each time at once or after the same delay. People save code that fast too,
// so code whose content differs each time needs codeLoopLength reloads.
const (
	loopLength, codeLoopLength = 3, 12
	atOnce, sameTime           = time.Second, 250 * time.Millisecond
)

var codeExtensions = []string{
	".js", ".cjs", ".mjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".py", ".rb", ".php", ".pl", ".sh", ".go",
	".rs", ".java", ".c", ".html", ".css", ".vue", ".svelte", ".ejs", ".md", ".yml", ".yaml", ".toml",
}

// loops finds the files that the app writes itself, so that each reload causes the next.
type loops struct {
	reloaded time.Time
	streaks  map[string]streak
	muted    map[string]bool
}

type streak struct {
	length, repeats int // repeats counts the changes in a row that left the same content
	lag             time.Duration
	content         uint32
}

// find mutes and returns the files that have just completed a loop.
func (l *loops) find(changes map[string]change, script string) (found []string) {
	before := l.streaks
	l.streaks = map[string]streak{}
	for path, c := range changes {
		if path == script {
			continue
		}
		was := before[family(path)]
		is := streak{length: 1, repeats: 1, lag: max(c.at.Sub(l.reloaded), 0)}
		isCode := slices.Contains(codeExtensions, filepath.Ext(path))
		if isCode && len(changes) <= burstSize {
			is.content = checksum(path)
		}
		if is.lag < atOnce || (is.lag-was.lag).Abs() < sameTime {
			is.length = was.length + 1
			if is.content == was.content && (!isCode || is.content != 0) {
				is.repeats = was.repeats + 1
			}
		}
		l.streaks[family(path)] = is
		if is.repeats >= loopLength || is.length >= codeLoopLength {
			if l.muted == nil {
				l.muted = map[string]bool{}
			}
			if !l.mutes(path) {
				l.muted[family(path)] = true
				found = append(found, path)
			}
		}
	}
	return found
}

func (l *loops) mutes(path string) bool { return len(l.muted) > 0 && l.muted[family(path)] }

var serial = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[0-9a-f-]*[0-9][0-9a-f-]*`) })

// family is the same for names that differ only in a number, a time or a random id.
func family(path string) string {
	folder, name := filepath.Split(path)
	return folder + serial().ReplaceAllString(name, "#")
}

func checksum(path string) uint32 {
	sum := crc32.NewIEEE()
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		_, _ = io.CopyN(sum, file, 1<<20) // What can be read is enough.
	}
	return sum.Sum32()
}
