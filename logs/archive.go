package logs

import (
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// An archive is named by the time of its rotation, so it is never renamed again, and names sort by age.
const (
	archiveLayout = ".20060102T150405.000000Z"
	compressed    = ".gz"
)

// archivesIn lists, for each file in a folder, the paths of its archives: oldest first, and without .gz.
func archivesIn(folder string) map[string][]string {
	entries, _ := os.ReadDir(folder) // Without the folder, there are none.
	archives := map[string][]string{}
	for _, entry := range entries {
		archive := filepath.Join(folder, strings.TrimSuffix(entry.Name(), compressed))
		if _, valid := rotatedAt(archive); valid {
			path := archive[:len(archive)-len(archiveLayout)]
			archives[path] = slices.Compact(append(archives[path], archive))
		}
	}
	return archives
}

func archivesOf(path string) []string { return archivesIn(filepath.Dir(path))[path] }

func rotatedAt(archive string) (time.Time, bool) {
	when, err := time.Parse(archiveLayout, archive[max(len(archive)-len(archiveLayout), 0):])
	return when, err == nil
}

// nextArchive returns the name for a new archive.
// It sorts after all existing archives, even if the clock has gone back.
func nextArchive(path string) string {
	when := time.Now().UTC().Truncate(time.Microsecond)
	if archives := archivesOf(path); len(archives) > 0 {
		if newest, _ := rotatedAt(archives[len(archives)-1]); !when.After(newest) {
			when = newest.Add(time.Microsecond)
		}
	}
	return path + when.Format(archiveLayout)
}

// tidy deletes the archives past the limit, and compresses the rest. A step that fails is retried at the next rotation.
func (f *file) tidy(rotation Rotation) {
	f.archiving.Lock()
	defer f.archiving.Unlock()
	_ = f.asOwner(func() error {
		tidy(archivesOf(f.path), rotation)
		return nil
	})
}

func tidy(archives []string, rotation Rotation) {
	for i, archive := range archives {
		if len(archives)-i > rotation.Retain {
			for _, path := range []string{archive, archive + compressed} {
				if err := os.Remove(path); err != nil && !os.IsNotExist(err) {
					log.Printf("cannot delete an old log: %v", err)
				}
			}
		} else if rotation.Compress {
			if err := compress(archive); err != nil && !os.IsNotExist(err) {
				log.Printf("cannot compress %s: %v", archive, err)
			}
		}
	}
}
