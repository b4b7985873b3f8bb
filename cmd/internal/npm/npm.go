// Package npm knows where npm puts gpm.
package npm

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// packages are those that scripts/npm/pack makes with a command in them.
var packages = []string{"gpm-process-manager", "gpm-process-manager-pm2"}

// Holds reports whether a binary is in a package, which goes when its version of Node or npx's cache does.
func Holds(binary string) bool { return strings.Contains(binary, "/node_modules/") }

// Upgrade returns the arguments with which npm brings a global install to the latest version,
// or nil if the binary is not in one.
func Upgrade(binary string) []string {
	prefix, _, found := strings.Cut(binary, "/lib/node_modules/")
	var latest []string
	for _, name := range packages {
		if _, err := os.Stat(filepath.Join(prefix, "lib/node_modules", name)); found && err == nil {
			latest = append(latest, name+"@latest")
		}
	}
	if latest == nil {
		return nil
	}
	return append([]string{"install", "--global", "--prefix", cmp.Or(prefix, "/")}, latest...)
}
