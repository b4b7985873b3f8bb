package scaffold

import (
	"encoding/json"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gpm/cmd/internal/ecosystem"
	"gpm/ipc"
	"gpm/ipc/textfile"
)

const largestManifest = 1 << 20

// usualScripts are tried in order.
var usualScripts = strings.Fields(
	`server.js server.mjs server.cjs app.js app.mjs index.js index.mjs main.js src/server.js src/index.js
	server.ts index.ts server.py app.py main.py server.rb app.rb main.rb start.sh run.sh`)

// Guess returns a spec for the app in the working directory, whose path is folder.
// The script is empty if no file shows how the app starts.
func Guess(folder string) ipc.Spec {
	var manifest struct {
		Name, Main string
		Scripts    struct{ Start string }
	}
	if text, err := textfile.Read("package.json", largestManifest); err == nil {
		_ = json.Unmarshal(text, &manifest) // A broken package.json gives no hint.
	}
	spec := ipc.DefaultSpec()
	spec.Name = Slug(filepath.Base(folder))
	if manifest.Name != "" {
		spec.Name = Slug(path.Base(manifest.Name))
	}
	// Such a name would be read as an id, or as all apps.
	if spec.Name == "all" || strings.Trim(spec.Name, "0123456789") == "" {
		spec.Name = "app-" + spec.Name
	}
	if ecosystem.IsFile(".env") {
		spec.EnvFile = ipc.List{".env"}
	}

	scripts := append([]string{manifest.Main}, usualScripts...)
	program := goProgram()
	found := slices.IndexFunc(scripts, ecosystem.IsFile)
	switch {
	case manifest.Scripts.Start != "":
		spec.Script = "npm"
		spec.Args = ipc.Words{"start"}
	case program != "":
		spec.Script = "bin/" + spec.Name
		spec.Build = "go build -o bin/" + spec.Name + " " + program
	case ecosystem.IsFile("config.ru"):
		spec.Script = "bundle exec puma"
	case found >= 0:
		spec.Script = scripts[found]
	}
	return spec
}

// goProgram returns the path of a Go main package in this folder. It skips paths that would need shell quoting.
func goProgram() string {
	if !ecosystem.IsFile("go.mod") {
		return ""
	}
	if ecosystem.IsFile("main.go") {
		return "."
	}
	mains, _ := filepath.Glob("cmd/*/main.go") // The pattern is valid.
	for _, main := range mains {
		if name := path.Base(path.Dir(main)); name == Slug(name) {
			return "./cmd/" + name
		}
	}
	return ""
}
