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

//go:embed js/*.cjs js/node
var files embed.FS

const entry = "gpm-preload.cjs"

// edition names the script's folder. The name differs between versions of the script,
// as processes from before an update go on loading their own version.
var edition = sync.OnceValue(func() string { return editionOf(scripts()) })

func scripts() fs.FS {
	folder, _ := fs.Sub(files, "js") // The folder is in the binary.
	return folder
}

func editionOf(folder fs.FS) string {
	sum := crc32.NewIEEE()
	names, _ := fs.Glob(folder, "*") // A file that cannot be read changes the sum.
	for _, name := range names {
		text, _ := fs.ReadFile(folder, name)
		sum.Write(text)
	}
	return fmt.Sprintf("node-%08x", sum.Sum32())
}

// Install writes the script below root, unless it is there, and returns its path.
// Every user who can enter root can read the script.
func Install(root string) (script string, err error) {
	dir := filepath.Join(root, edition())
	if _, err := os.Stat(filepath.Join(dir, entry)); err != nil {
		// The folder appears whole or not at all.
		staging := dir + ".new"
		if err = os.RemoveAll(staging); err == nil {
			err = os.CopyFS(staging, scripts())
		}
		if err == nil {
			err = filepath.WalkDir(staging, func(path string, _ fs.DirEntry, _ error) error {
				return os.Chmod(path, 0o755)
			})
		}
		if err == nil {
			_ = os.RemoveAll(dir) // If the folder stays, the rename fails.
			err = os.Rename(staging, dir)
		}
		if err != nil {
			return "", err
		}
	}
	return filepath.Join(dir, entry), nil
}

// IsInstalled reports whether a folder holds this version's script, whole. A power cut may have truncated a file.
func IsInstalled(dir string) bool {
	return filepath.Base(dir) == edition() && editionOf(os.DirFS(dir)) == edition()
}

// Option returns the part of NODE_OPTIONS that loads a script.
func Option(script string) string {
	return `--require "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(script) + `"`
}

// Denied reports whether a process's last output says that Node's permission model forbids reading the script.
func Denied(output string) bool {
	return strings.Contains(output, "FileSystemRead") && strings.Contains(output, edition())
}

// MarksSIGTERM reports whether a file is the one that a Node process holds open
// while its app handles SIGTERM and not SIGINT. The file may be that of any edition.
func MarksSIGTERM(path string) bool {
	folder, name := filepath.Split(strings.TrimSuffix(path, " (deleted)"))
	return name == "stop-signal.cjs" && strings.HasPrefix(filepath.Base(folder), "node-")
}

// Without removes the option from a NODE_OPTIONS that was inherited from an app under gpm.
func Without(options string) string {
	if !strings.Contains(options, entry) {
		return options
	}
	option := regexp.MustCompile(`--require "(?:[^"\\]|\\.)*` + regexp.QuoteMeta(entry) + `"`)
	return strings.TrimSpace(option.ReplaceAllString(options, ""))
}
