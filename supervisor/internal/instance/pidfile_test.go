package instance

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gpm/ipc"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/revision"
)

func instanceWithPIDFile(path string, pid int) *Instance {
	r := new(revision.Revision)
	r.Spec = ipc.Spec{PIDFile: path}
	return &Instance{run: &run{launch: model.Launch{Revision: r}, pid: pid}}
}

func TestAFIFOAsPIDFileIsRefusedAndStays(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pid")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	i := instanceWithPIDFile(path, 7)
	if err := i.WritePID(); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("the write returned %v", err)
	}
	if err := i.RemovePID(); err != nil {
		t.Error(err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Type() != os.ModeNamedPipe {
		t.Errorf("the FIFO has gone: %v", err)
	}
}

func TestOnlyItsLastWriterRemovesAPIDFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run", "pid")
	old, successor := instanceWithPIDFile(path, 7), instanceWithPIDFile(path, 8)
	if err := errors.Join(old.WritePID(), successor.WritePID(), old.RemovePID()); err != nil {
		t.Fatal(err)
	}
	if text, err := os.ReadFile(path); string(text) != "8" {
		t.Errorf("it has %q, %v", text, err)
	}
	if err := successor.RemovePID(); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("the file is still there")
	}
}
