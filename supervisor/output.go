package supervisor

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor/internal/account"
	"gpm/supervisor/internal/revision"
)

func rotationOf(spec *ipc.Spec) logs.Rotation {
	return logs.Rotation{MaxSize: cmp.Or(int64(spec.LogMaxSize), logs.DefaultRotation.MaxSize), Retain: spec.LogRetain, Compress: spec.LogCompress}
}

// outputOf says where an instance's lines go, by PM2's rules.
func (a *app) outputOf(r *revision.Revision, id, index int) logs.Output {
	spec := &r.Spec
	output := logs.Output{Instance: index, ID: id, DateFormat: logs.DateFormat(spec.LogDateFormat), JSON: spec.LogType == "json"}
	if spec.Time {
		output.DateFormat = "YYYY-MM-DDTHH:mm:ss"
	}
	for _, file := range []struct {
		stream string
		path   ipc.Optional
		suffix string
	}{{logs.Out, spec.OutFile, "-out"}, {logs.Err, spec.ErrorFile, "-error"}, {"", spec.LogFile, ""}} {
		c := logs.Copy{Path: string(file.path), Stream: file.stream, Rotation: rotationOf(spec)}
		if user := r.Credential(); user != nil {
			c.As = func(work func() error) error { return account.Do(user, work) }
		}
		switch {
		case spec.DisableLogs || c.Path == os.DevNull || file.path == "NULL":
			output.Unkept = append(output.Unkept, file.stream)
			continue
		case file.path == "true" || file.path == "" && output.JSON && file.stream != "":
			c.Path, c.As = a.logs.CopyPath(a.name+file.suffix), nil
		case file.path == "":
			continue
		case spec.LogMaxSize == 0: // PM2 keeps them whole, and so something else rotates them.
			c.Rotation = logs.Rotation{}
		}
		if c.Path = r.Locate(c.Path); !mergesLogs(spec) && filepath.Ext(c.Path) == ".log" {
			c.Path = strings.TrimSuffix(c.Path, ".log") + "-" + strconv.Itoa(id) + ".log"
		}
		output.Copies = append(output.Copies, c)
	}
	return output
}

func mergesLogs(spec *ipc.Spec) bool {
	if spec.MergeLogs != nil {
		return *spec.MergeLogs
	}
	return spec.ExecMode != ipc.Cluster && (spec.Instances == nil || *spec.Instances == 0)
}

// logFiles names the files with an instance's standard output and its standard error.
func (a *app) logFiles(r *revision.Revision, id int) (out, err string) {
	for _, c := range a.outputOf(r, id, 0).Copies {
		if c.Stream != logs.Err {
			out = cmp.Or(out, c.Path)
		}
		if c.Stream != logs.Out {
			err = cmp.Or(err, c.Path)
		}
	}
	return out, err
}

func (t *task) flush() error {
	var copies []logs.Copy
	for _, s := range t.Slots {
		copies = append(copies, t.outputOf(t.current(), s.ID, s.Index).Copies...)
	}
	if err := t.logs.Flush(t.name, copies...); err != nil {
		return err
	}
	t.say(nil, "logs emptied")
	return nil
}
