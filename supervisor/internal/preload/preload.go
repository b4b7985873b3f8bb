// Package preload holds the script that every Node process of an app loads first.
package preload

import (
	"embed"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

//go:embed js/*.cjs
var files embed.FS

const entry = "gpm-preload.cjs"

// edition differs between versions of the script, as processes from before an update go on loading theirs.
var edition = sync.OnceValue(func() string {
	sum := crc32.NewIEEE()
	scripts, _ := fs.Glob(files, "js/*") // They are in the binary.
	for _, script := range scripts {
		text, _ := files.ReadFile(script)
		sum.Write(text)
	}
	return fmt.Sprintf("node-%08x", sum.Sum32())
})

// Install writes the script below root, unless it is there, and returns the option that loads it. Whoever can enter root can read it.
func Install(root string) (option string, err error) {
	dir := filepath.Join(root, edition())
	if _, err := os.Stat(filepath.Join(dir, entry)); err != nil {
		scripts, _ := fs.Sub(files, "js")
		// The folder appears whole or not at all.
		staging := dir + ".new"
		if err = os.RemoveAll(staging); err == nil {
			err = os.CopyFS(staging, scripts)
		}
		if err == nil {
			err = filepath.WalkDir(staging, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o755) })
		}
		if err == nil {
			_ = os.RemoveAll(dir) // If it stays, the rename says so.
			err = os.Rename(staging, dir)
		}
		if err != nil {
			return "", err
		}
	}
	return `--require "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(filepath.Join(dir, entry)) + `"`, nil
}

// Without removes the option from a NODE_OPTIONS that was inherited from an app under gpm.
func Without(options string) string {
	if !strings.Contains(options, entry) {
		return options
	}
	return strings.TrimSpace(regexp.MustCompile(`--require "(?:[^"\\]|\\.)*`+regexp.QuoteMeta(entry)+`"`).ReplaceAllString(options, ""))
}
