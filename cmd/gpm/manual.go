//go:build manual

package main

import (
	"os"

	"github.com/spf13/cobra/doc"

	"gpm/daemon"
)

// With this build tag, gpm only writes its man pages into a folder. So no ordinary binary pays for the library.
func init() {
	root := new(cli).root()
	root.DisableAutoGenTag = true
	if err := doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "gpm " + daemon.Version, Manual: "gpm manual"}, os.Args[1]); err != nil {
		panic(err)
	}
	os.Exit(0)
}
