package instance

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor/internal/process/account"
	"gpm/supervisor/internal/revision"
)

// Rotation returns the rules by which an app's log is rotated.
func Rotation(spec *ipc.Spec) logs.Rotation {
	size := cmp.Or(int64(spec.LogMaxSize), logs.DefaultRotation.MaxSize)
	return logs.Rotation{MaxSize: size, Retain: spec.LogRetain, Compress: spec.LogCompress}
}

// Output says where an instance's lines go, by PM2's rules.
func (g *Group) Output(r *revision.Revision, id, index int) logs.Output {
	spec := &r.Spec
	output := logs.Output{Instance: index, ID: id, JSON: spec.LogType == "json"}
	output.DateFormat = logs.DateFormat(spec.LogDateFormat)
	if spec.Time {
		output.DateFormat = "YYYY-MM-DDTHH:mm:ss"
	}
	for _, file := range []struct {
		stream string
		path   ipc.Optional
		suffix string
	}{{logs.Out, spec.OutFile, "-out"}, {logs.Err, spec.ErrorFile, "-error"}, {"", spec.LogFile, ""}} {
		c := logs.Copy{Path: string(file.path), Stream: file.stream, Rotation: Rotation(spec)}
		if user := r.Credential(); user != nil {
			c.As = func(work func() error) error { return account.Do(user, work) }
		}
		switch {
		case spec.DisableLogs || c.Path == os.DevNull || file.path == "NULL":
			output.Unkept = append(output.Unkept, file.stream)
			continue
		case file.path == "true" || file.path == "" && output.JSON && file.stream != "":
			c.Path, c.As = g.needs.Logs.CopyPath(r.Spec.Name+file.suffix), nil
		case file.path == "":
			continue
		case spec.LogMaxSize == 0: // PM2 does not rotate such files, so another tool probably does.
			c.Rotation = logs.Rotation{}
		}
		c.Path = r.Locate(c.Path)
		if !mergesLogs(spec) && filepath.Ext(c.Path) == ".log" {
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

// LogFiles names the files with an instance's standard output, its standard error, and both.
func (g *Group) LogFiles(r *revision.Revision, id int) (out, err, both string) {
	for _, c := range g.Output(r, id, 0).Copies {
		if c.Stream == "" {
			both = c.Path
		}
		if c.Stream != logs.Err {
			out = cmp.Or(out, c.Path)
		}
		if c.Stream != logs.Out {
			err = cmp.Or(err, c.Path)
		}
	}
	return out, err, both
}
