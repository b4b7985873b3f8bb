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

// Guess declares the app in the working directory, which has this path. The script is empty if nothing tells of one.
func Guess(folder string) ipc.Spec {
	var manifest struct {
		Name, Main string
		Scripts    struct{ Start string }
	}
	if text, err := textfile.Read("package.json", largestManifest); err == nil {
		_ = json.Unmarshal(text, &manifest) // A broken package.json gives no hint.
	}
	spec := ipc.DefaultSpec()
	if spec.Name = Slug(filepath.Base(folder)); manifest.Name != "" {
		spec.Name = Slug(path.Base(manifest.Name))
	}
	if spec.Name == "all" || strings.Trim(spec.Name, "0123456789") == "" { // It would be read as another target.
		spec.Name = "app-" + spec.Name
	}
	if ecosystem.IsFile(".env") {
		spec.EnvFile = ipc.List{".env"}
	}

	scripts := append([]string{manifest.Main}, usualScripts...)
	switch program, found := goProgram(), slices.IndexFunc(scripts, ecosystem.IsFile); {
	case manifest.Scripts.Start != "":
		spec.Script, spec.Args = "npm", ipc.Words{"start"}
	case program != "":
		spec.Script, spec.Build = "bin/"+spec.Name, "go build -o bin/"+spec.Name+" "+program
	case ecosystem.IsFile("config.ru"):
		spec.Script = "bundle exec puma"
	case found >= 0:
		spec.Script = scripts[found]
	}
	return spec
}

// goProgram returns a main package whose path a shell leaves as it is.
func goProgram() string {
	if !ecosystem.IsFile("go.mod") {
		return ""
	} else if ecosystem.IsFile("main.go") {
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
