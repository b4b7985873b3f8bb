package resolve

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gpm/ipc/launch"
	sh "gpm/ipc/shell"
	"gpm/supervisor/internal/revision"
)

// PermissionCaveat is for a Node app that runs under the permission model.
const PermissionCaveat = "Node's permission model keeps gpm's preload out, so the app has no process.send; " +
	"use health_check in place of wait_ready"

// UnwatchedCaveat is for an app that has log_blocked_loop, and no preload.
const UnwatchedCaveat = "log_blocked_loop has no effect, as its server is not a Node process with gpm's preload; " +
	"remove the key"

// checkRuntime corrects the revision's Kind by what will really run the app, and adds the caveats that follow.
func (r resolver) checkRuntime() error {
	switch {
	case r.Unbuilt != "" || r.ServesFiles():
	case r.Kind == revision.Node && r.hasPermissionModel():
		r.Kind = revision.Other
		r.Caveats = append(r.Caveats, PermissionCaveat)
	case r.Kind == revision.Other && r.launchesNode():
		r.Kind = revision.Launcher
	case r.Kind == revision.Other && r.missesVirtualenv():
		python := filepath.Join(r.Env["VIRTUAL_ENV"], "bin", "python")
		r.Caveats = append(r.Caveats, fmt.Sprintf("its #! line has it run by %s, outside the active virtualenv; "+
			"to use that, give `--interpreter %s`", r.Path, sh.Quote(python)))
	}
	if r.Spec.LogBlockedLoop > 0 && r.Unbuilt == "" && !r.Preloads() {
		r.Caveats = append(r.Caveats, UnwatchedCaveat)
	}
	r.ReplacesNodeOptions = r.Preloads() && r.Kind != revision.Node && r.mentionsNodeOptions()
	return nil
}

// mapSources turns on Node's source maps. If another program starts Node, the option goes in $NODE_OPTIONS.
func (r resolver) mapSources() error {
	const option = "--enable-source-maps"
	switch {
	case !r.Spec.SourceMaps || r.Unbuilt != "":
	case r.Kind == revision.Node:
		r.Args = slices.Insert(r.Args, 1, option)
	default:
		r.Env["NODE_OPTIONS"] = strings.TrimSpace(r.Env["NODE_OPTIONS"] + " " + option)
	}
	return nil
}

// mentionsNodeOptions reports whether a start script or a package manager's settings may set $NODE_OPTIONS.
func (r resolver) mentionsNodeOptions() bool {
	if r.Env["npm_config_node_options"] != "" || r.Env["NPM_CONFIG_NODE_OPTIONS"] != "" {
		return true
	}
	texts := slices.Clone(r.Args)
	files := []string{"package.json", ".npmrc", "~/.npmrc", "pnpm-workspace.yaml"}
	if r.Kind == revision.Shell {
		files = append(files, r.Script)
	}
	for _, name := range files {
		if path := r.Locate(name); regular(path) {
			texts = append(texts, string(launch.Head(path, 1<<20)))
		}
	}
	return slices.ContainsFunc(texts, regexp.MustCompile(`NODE_OPTIONS|node-options|nodeOptions`).MatchString)
}

func (r resolver) hasPermissionModel() bool {
	options := r.Args
	if script := slices.Index(r.Args, r.Script); script > 0 { // The words after the script are the app's own arguments.
		options = r.Args[:script]
	}
	return slices.ContainsFunc(slices.Concat(options, strings.Fields(r.Env["NODE_OPTIONS"])), func(option string) bool {
		return option == "--permission" || option == "--experimental-permission"
	})
}

// launchesNode reports whether a program that is not Node is likely to start Node.
func (r resolver) launchesNode() bool {
	program := filepath.Base(r.Args[0])
	extension := filepath.Ext(r.Script)
	isScript := extension == ".tsx" || extension != "" && slices.Contains(launch.Interpreters(r.Script), "node")
	switch program {
	case "deno":
		return false
	case "bun", "bunx":
		return !isScript
	}
	return isScript || slices.ContainsFunc(slices.Concat(launch.Shebang(r.Path), r.Args[1:]), func(word string) bool {
		named := kindOf(filepath.Base(word), filepath.Base(word))
		return named == revision.Node || named == revision.PackageManager
	})
}

// missesVirtualenv reports whether a script's #! line names a Python that belongs to no virtualenv,
// while one is active.
func (r resolver) missesVirtualenv() bool {
	if r.Env["VIRTUAL_ENV"] == "" || r.Spec.Interpreter != "" {
		return false
	}
	if line := launch.Shebang(r.Script); len(line) == 0 || line[0] != r.Path {
		return false
	}
	return strings.HasPrefix(filepath.Base(r.Path), "python") && !regular(filepath.Join(r.Path, "../../pyvenv.cfg"))
}
