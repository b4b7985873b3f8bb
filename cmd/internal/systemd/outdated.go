package systemd

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// additions are the settings that the units of earlier versions lack.
var additions = []struct{ key, loss string }{
	{"ExecStop", "a stop or a shutdown kills the apps with no drain"},
	{"Delegate", "max_memory and max_cpu are not enforced"},
}

// Outdated returns a fault if an earlier version has written this user's unit for home.
func Outdated(home string) *Fault {
	if u, err := installed(home); err == nil && u.Exists() {
		return u.outdated()
	}
	return nil
}

func (u Unit) outdated() *Fault {
	var losses []string
	for _, addition := range additions {
		if !u.sets(addition.key) {
			losses = append(losses, "with no "+addition.key+", "+addition.loss)
		}
	}
	if losses == nil {
		return nil
	}
	return &Fault{
		u.Name() + " is outdated: " + strings.Join(losses, ", and "),
		"run `" + u.Command("startup") + "`, which restarts nothing",
	}
}

// sets reports whether the unit has a key, either in its file or in an operator's drop-in.
func (u Unit) sets(key string) bool {
	files := []string{u.Path()}
	dropIns, _ := os.ReadDir(u.Path() + ".d") // Without the folder, there are no drop-ins.
	for _, dropIn := range dropIns {
		if filepath.Ext(dropIn.Name()) == ".conf" {
			files = append(files, filepath.Join(u.Path()+".d", dropIn.Name()))
		}
	}
	return slices.ContainsFunc(files, func(path string) bool {
		data, _ := os.ReadFile(path) // A file that cannot be read sets nothing.
		return regexp.MustCompile(`(?m)^` + key + ` *= *\S`).Match(data)
	})
}
