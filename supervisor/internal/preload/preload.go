// Package preload holds the script that every Node process of an app loads first.
package preload

import (
	"embed"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

//go:embed js/*.cjs
var files embed.FS

const entry = "gpm-preload.cjs"

// Install writes the script into dir, unless it is there, and returns the option that loads it.
func Install(dir string) (option string, err error) {
	if _, err := os.Stat(filepath.Join(dir, entry)); err != nil {
		scripts, _ := fs.Sub(files, "js")
		// The folder appears whole or not at all.
		staging := dir + ".new"
		if err = os.RemoveAll(staging); err == nil {
			err = os.CopyFS(staging, scripts)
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
