// Package release finds where an app's code is, and reads a fingerprint of that code.
//
// The fingerprint tells gpm when code has been overwritten in place, as by git pull.
package release

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gpm/supervisor/internal/revision"
)

// Command is what is known of how an app is started. Its paths are real.
type Command struct {
	// Files are the scripts and programs that the command names, less its interpreter.
	Files []string
	// Interpreted is set if the command runs a program that loads code from the working folder, as npm does.
	Interpreted bool
	Cwd, Home   string
	// Top is the target of the link to the release, if there is such a link.
	Top string
}

// codeFolders are the usual subfolders for an entry file. The package's root is the folder above such a subfolder.
var codeFolders = []string{"bin", "src", "dist", "build", "lib", "app", "server"}

// Locate finds where the code of a command is.
func Locate(c Command) revision.Layout {
	layout := revision.Layout{Entries: c.Files, Top: c.Top, Root: c.Cwd}
	isOwnSource := func(path string) bool { return IsSource(path) && !strings.Contains(path, "/node_modules/") }
	if at := slices.IndexFunc(c.Files, isOwnSource); at >= 0 {
		layout.Root = c.packageOf(filepath.Dir(c.Files[at]))
	} else if !c.Interpreted && len(c.Files) > 0 {
		layout.Root, layout.Compiled = filepath.Dir(c.Files[0]), true
	} else if c.Top != "" && !strings.HasPrefix(c.Cwd+"/", c.Top+"/") {
		layout.Root = c.Top
	}
	if c.isShared(layout.Root) {
		layout.Root = ""
	}
	return layout
}

// packageOf returns the root of the package that contains the folder start.
func (c Command) packageOf(start string) string {
	for folder := start; !c.isShared(folder); folder = filepath.Dir(folder) {
		startsInCwd := folder == start && start == c.Cwd
		if folder == c.Top || startsInCwd || hasManifest(folder) {
			return folder
		}
	}
	if slices.Contains(codeFolders, filepath.Base(start)) {
		return filepath.Dir(start)
	}
	return start
}

// isShared reports whether a folder holds much besides the app.
func (c Command) isShared(folder string) bool {
	return folder == c.Home || slices.Contains([]string{"/", ".", "/tmp", "/usr", "/usr/local"}, folder)
}

func hasManifest(folder string) bool {
	return slices.ContainsFunc(manifests, func(name string) bool {
		_, err := os.Stat(filepath.Join(folder, name))
		return err == nil
	})
}

// HoldsCode reports whether a folder looks like a release, and not like data.
func HoldsCode(folder string) bool {
	entries, _ := list(folder)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		return IsSource(entry.Name()) || slices.Contains(manifests, entry.Name())
	})
}

// OfSite returns the layout of a folder of static files.
// A build gives changed assets new names, so index.html changes with every release.
func OfSite(folder, top string) revision.Layout {
	index := filepath.Join(folder, "index.html")
	return revision.Layout{Entries: []string{index}, Root: folder, Top: top, Compiled: true}
}
