package cli

import (
	"os"
	"path/filepath"
	"slices"
)

// dialect says whether the output and flags are gpm's or PM2's. It follows from the name by which gpm was called.
type dialect int

const (
	asGPM dialect = iota
	asPM2Command
	asPM2Runtime
)

func dialectOf(program string) dialect {
	switch filepath.Base(program) {
	case "pm2":
		return asPM2Command
	case "pm2-runtime", "pm2-docker":
		return asPM2Runtime
	}
	return asGPM
}

// ownArgs returns gpm's own arguments. The arguments after -- belong to the app.
func ownArgs(args []string) []string {
	if dash := slices.Index(args, "--"); dash >= 0 {
		return args[:dash]
	}
	return args
}

// followPM2Home gives each PM2_HOME a gpm home of its own, so that `delete all` under one spares the apps of another.
// GPM_HOME wins if it is set. The PM2_HOME that gpm gives to an app leads back to that app's daemon.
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

// isHome reports whether a folder is a gpm home. It looks for the log, as the socket is gone after `gpm kill`.
func isHome(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, ownLog))
	return err == nil
}
