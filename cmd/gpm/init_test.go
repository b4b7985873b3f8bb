//go:build linux

package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestInitFitsTheFolder(t *testing.T) {
	b := newBox(t)
	for folder, c := range map[string]struct {
		files                map[string]string
		name, command, build string
	}{
		"npm": {
			map[string]string{
				"package.json": "\uFEFF" + `{"name": "@org/shop", "scripts": {"start": "next start"}}`,
				"index.js":     "",
			},
			"shop", "npm start", "",
		},
		"main": {
			map[string]string{"package.json": `{"main": "lib/a\"b.js"}`, `lib/a"b.js`: "", "index.js": ""}, "main",
			`lib/a"b.js`, "",
		},
		"my $api": {
			map[string]string{"go.mod": "", "cmd/api/main.go": ""}, "my-api", "bin/my-api",
			"go build -o bin/my-api ./cmd/api",
		},
		"2024":    {map[string]string{"app.py": "", "package.json": "{"}, "app-2024", "app.py", ""},
		"unknown": {map[string]string{"notes": ""}, "unknown", "server.js", ""},
	} {
		b.dir = filepath.Join(b.root, folder)
		for name, text := range c.files {
			b.write(name, text)
		}
		b.same(strings.Contains(b.gpm("init"), "warning"), folder == "unknown")
		spec := b.imported()[c.name]
		b.same([]string{strings.Join(append([]string{spec.Script}, spec.Args...), " "), spec.Build},
			[]string{c.command, c.build})
	}

	b.write("ecosystem.toml", regexp.MustCompile(`(?m)^# (\[|\w+ = )`).ReplaceAllString(b.read("ecosystem.toml"), "$1"))
	for _, spec := range b.imported() { // Every key that the comments offer is valid.
		b.same([]any{spec.Clustered(), spec.Environments["production"]["LOG_LEVEL"]}, "[true info]")
	}
}

func TestInitStartsAndOverwritesNothing(t *testing.T) {
	b := nodeBox(t)
	b.write("server.js", "console.log(process.env.WORD); setInterval(() => {}, 1e6)")
	b.write(".env", "WORD=welcome")
	b.has(b.refused("init", "fancy"), "gpm init simple")
	b.same(report[object](b, "ecosystem", "simple")["script"], "server.js")
	written := b.read("ecosystem.toml")
	b.lacks(written, "#")
	b.has(b.refused("init"), "ecosystem.toml exists")
	b.same(b.read("ecosystem.toml"), written)
	b.gpm("start")
	b.logged("welcome")
}
