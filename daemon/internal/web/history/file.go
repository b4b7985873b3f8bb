package history

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
)

const fileVersion = 1

// file stores the charts.
// It has a line of JSON that names the columns, and then rows of points, with a column for each app.
// A sample takes two writes, however many apps there are.
// The file is rewritten only when the set of apps changes.
type file struct {
	path    string
	columns []column
	start   int // the offset of the first row; 0 while there is no file
}

type header struct {
	Version int      `json:"version"`
	Apps    []column `json:"apps"`
}

type column struct {
	Name    string `json:"name"`
	Created int64  `json:"created"`
}

// read loads the file. With an error, it returns an empty map that is ready for use.
func (f *file) read() (map[string]*rings, error) {
	apps := map[string]*rings{}
	data, err := os.ReadFile(f.path)
	if errors.Is(err, os.ErrNotExist) {
		return apps, nil
	}
	if err != nil {
		return apps, err
	}
	var head header
	line, body, _ := bytes.Cut(data, []byte{'\n'})
	switch err := json.Unmarshal(line, &head); {
	case err != nil:
		return apps, err
	case head.Version != fileVersion:
		return apps, fmt.Errorf("its format is version %d, and this gpm reads %d", head.Version, fileVersion)
	case len(body) != rows*len(head.Apps)*binary.Size(Point{}):
		return apps, errors.New("its size does not fit its apps")
	}
	f.columns = head.Apps
	f.start = len(line) + 1
	for _, c := range f.columns {
		apps[c.Name] = &rings{created: c.Created}
	}
	points := make([]Point, len(f.columns))
	for row := range rows {
		size, _ := binary.Decode(body, binary.LittleEndian, points) // The size has been checked.
		body = body[size:]
		for i, c := range f.columns {
			apps[c.Name].points[row] = points[i]
		}
	}
	return apps, nil
}

// fits reports whether the columns are those of the apps.
func (f *file) fits(apps map[string]*rings) bool {
	isStale := func(c column) bool { return apps[c.Name] == nil || apps[c.Name].created != c.Created }
	return f.start > 0 && len(f.columns) == len(apps) && !slices.ContainsFunc(f.columns, isStale)
}

func (f *file) appendRow(to []byte, apps map[string]*rings, row int) []byte {
	points := make([]Point, len(f.columns))
	for i, c := range f.columns {
		points[i] = apps[c.Name].points[row]
	}
	to, _ = binary.Append(to, binary.LittleEndian, points) // A Point has a fixed size.
	return to
}

// writeRows updates the changed rows in place. It does not sync, as the kernel keeps the rows if the daemon is killed.
func (f *file) writeRows(apps map[string]*rings, changed iter.Seq[int]) error {
	out, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	for row := range changed {
		data := f.appendRow(nil, apps, row)
		_, failure := out.WriteAt(data, int64(f.start+row*len(data)))
		err = errors.Join(err, failure)
	}
	return errors.Join(err, out.Close())
}

func (f *file) rewrite(apps map[string]*rings) error {
	f.columns = nil
	for _, name := range slices.Sorted(maps.Keys(apps)) {
		f.columns = append(f.columns, column{name, apps[name].created})
	}
	data, _ := json.Marshal(header{fileVersion, f.columns}) // Strings and numbers always encode.
	data = append(data, '\n')
	f.start = len(data)
	data = slices.Grow(data, rows*len(apps)*binary.Size(Point{}))
	for row := range rows {
		data = f.appendRow(data, apps, row)
	}
	return renameio.WriteFile(f.path, data, 0o600, renameio.WithTempDir(filepath.Dir(f.path)))
}
