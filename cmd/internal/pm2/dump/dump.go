// Package dump turns the list that `pm2 save` writes into an ecosystem file.
package dump

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"unicode/utf8"

	"gpm/ipc/textfile"
)

const largestDump = 32 << 20

// item is one instance. PM2 copies its variables in among its settings.
type item map[string]any

func (i item) text(key string) string {
	text, _ := i[key].(string)
	return text
}

func (i item) env() map[string]any {
	env, _ := i["env"].(map[string]any)
	return env
}

func (i item) index() float64 {
	index, _ := i[i.text("instance_var")].(float64)
	return index
}

func (i item) stopped() bool   { return i.text("status") == "stopped" || i.text("status") == "stopping" }
func (i item) clustered() bool { return i.text("exec_mode") == "cluster_mode" }

func read(path string) (items []item, _ error) {
	data, err := textfile.Read(path, largestDump)
	switch {
	case os.IsNotExist(err):
		return nil, fmt.Errorf(
			"there is no file %s; run `pm2 save` as the user who runs PM2, or give the path of a dump", path)
	case errors.Is(err, textfile.ErrTooLarge):
		return nil, fmt.Errorf("%w; split its list into several files", err)
	case err != nil:
		return nil, fmt.Errorf("%w; give the path of a dump.pm2", err)
	case !utf8.Valid(data):
		return nil, fmt.Errorf("%s, line %d: it is not UTF-8; run `pm2 save` again, or save the file as UTF-8",
			path, textfile.FirstLineNotUTF8(string(data)))
	// The JSON error is not shown, as it might quote a secret.
	case !bytes.HasPrefix(bytes.TrimSpace(data), []byte("[")) || json.Unmarshal(data, &items) != nil:
		return nil, fmt.Errorf("%s is not a whole PM2 dump; "+
			"run `pm2 save` again, or import dump.pm2.bak. An ecosystem file needs no import: give it to `gpm start`",
			path)
	case len(items) == 0:
		return nil, fmt.Errorf("%s lists no app; run `pm2 save` while PM2 has them, or import dump.pm2.bak", path)
	}
	incomplete := func(i item) bool { return i.text("name") == "" || i.text("pm_exec_path") == "" }
	if bad := slices.IndexFunc(items, incomplete); bad >= 0 {
		return nil, fmt.Errorf("%s: item %d has no name or no pm_exec_path; give the file that `pm2 save` writes",
			path, bad+1)
	}
	return items, nil
}
