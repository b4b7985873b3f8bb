//go:build manual

package main

import (
	"os"

	"github.com/spf13/cobra/doc"

	"gpm/cmd/internal/cli"
	"gpm/daemon"
)

// With this build tag, gpm only writes its man pages into a folder. So no ordinary binary pays for the library.
func init() {
	root := cli.Root()
	root.DisableAutoGenTag = true
	header := &doc.GenManHeader{Section: "1", Source: "gpm " + daemon.Version, Manual: "gpm manual"}
	if err := doc.GenManTree(root, header, os.Args[1]); err != nil {
		panic(err)
	}
	os.Exit(0)
}
