package release

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
)

// readFlags keep a FIFO from blocking the open.
const readFlags = os.O_RDONLY | syscall.O_NONBLOCK

// Read returns the fingerprint of the code that is there now. It goes by the files' contents, and not by their times,
// so code that has been put back reads as it did before.
func Read(l revision.Layout) ipc.Code {
	if len(l.Entries) == 0 && l.Root == "" {
		return ipc.Code{}
	}
	code, sum := ipc.Code{Compiled: l.Compiled}, sha256.New()
	for _, path := range l.Entries {
		addFile(sum, filepath.Base(path), path)
	}
	for _, link := range l.Links {
		target, _ := filepath.EvalSymlinks(link) // A link that leads nowhere differs too.
		fmt.Fprintf(sum, "%s\x00", target)
	}
	if l.Root != "" {
		code.Commit = commitOf(l.Root, l.Top)
	}
	if l.Root == "" || l.Compiled {
		code.Entry = digest(sum)
		return code
	}
	for _, name := range lockFiles {
		addFile(sum, name, filepath.Join(l.Root, name))
	}
	code.Entry = digest(sum)
	if files, complete := sources(l.Root); complete {
		for _, path := range files {
			addFile(sum, path[len(l.Root):], path)
		}
		code.Sources = digest(sum)
	}
	return code
}

func digest(sum hash.Hash) string { return hex.EncodeToString(sum.Sum(nil)[:8]) }

// addFile adds nothing for a file that is missing, or that cannot be read.
func addFile(sum hash.Hash, name, path string) {
	file, err := os.OpenFile(path, readFlags, 0)
	if err != nil {
		return
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		fmt.Fprintf(sum, "%s\x00%d\x00%x\x00", name, info.Size(), checksum(file))
	}
}

// longestRead bounds the time that one file takes. Past it, a change shows only in the file's size.
const longestRead = 256 << 20

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// checksum uses CRC-32, which runs at the speed of memory. It has to notice accidents only.
func checksum(file io.Reader) uint32 {
	buffer, _ := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	sum := crc32.NewIEEE()
	_, _ = io.CopyBuffer(sum, io.LimitReader(file, longestRead), buffer[:]) // A failed read gives another checksum.
	return sum.Sum32()
}
