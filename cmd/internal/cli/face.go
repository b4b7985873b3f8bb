package cli

import (
	"os"
	"path/filepath"
	"slices"
)

// face is whose output and flags the command line has. It follows from the name by which gpm was called.
type face int

const (
	asGPM face = iota
	asPM2Command
	asPM2Runtime
)

func faceOf(program string) face {
	switch filepath.Base(program) {
	case "pm2":
		return asPM2Command
	case "pm2-runtime", "pm2-docker":
		return asPM2Runtime
	}
	return asGPM
}

// ownArgs leaves out those of the app.
func ownArgs(args []string) []string {
	if dash := slices.Index(args, "--"); dash >= 0 {
		return args[:dash]
	}
	return args
}

// followPM2Home keeps apart the lists that a script keeps apart by PM2_HOME, so that `delete all` in one
// spares the others. GPM_HOME wins, and the folder that an app is given leads to its own daemon.
func followPM2Home() error {
	given := os.Getenv("PM2_HOME")
	if given == "" || os.Getenv("GPM_HOME") != "" {
		return nil
	}
	folder, err := filepath.Abs(given)
	if user, _ := os.UserHomeDir(); err != nil || folder == filepath.Join(user, ".pm2") {
		return err
	}
	home := filepath.Join(folder, "gpm")
	if parent := filepath.Dir(folder); filepath.Base(folder) == "pm2" && isHome(parent) {
		home = parent
	}
	return os.Setenv("GPM_HOME", home)
}

// isHome goes by the log, as the socket is gone after a kill.
func isHome(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, ownLog))
	return err == nil
}
