package handlers

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
)

const (
	mostSources   = 100
	largestSource = 1 << 20
)

type patterns struct{ installs, sigterm, sigint, irrelevant, imports *regexp.Regexp }

var sourcePatterns = sync.OnceValue(func() patterns {
	return patterns{
		installs:   regexp.MustCompile(`\btrap\b|\baddSignalListener\b|\bprocess\.(on|once)\b`),
		sigterm:    regexp.MustCompile(`\b(SIG)?TERM\b`),
		sigint:     regexp.MustCompile(`\b(SIG)?INT\b|\bInterrupt\b`),
		irrelevant: regexp.MustCompile(`(?m)(^|\s)(#|//) .*|\bkill\b[ (][^;)\n]*|\bENV\b\S*|\benv\.\S*`),
		imports:    regexp.MustCompile(`\brequire_relative[ (]*["']([^"']+)|\b(?:from|import|require)[ (]*["'](\.[^"']+)`),
	}
})

// sourceNamesOnlySIGTERM is for Ruby and Deno, which catch both signals and keep their handlers where gpm cannot
// find them. It reads the program's script, and the files that the script loads by a relative path.
func (t target) sourceNamesOnlySIGTERM() bool {
	args := t.Args()
	if len(args) < 2 {
		return false
	}
	sources := []string{strings.Join(args[1:], "\n")} // The program may be an argument.
	cwd, _ := os.Readlink(t.path("cwd"))              // Without it, only an absolute path is found.
	for _, arg := range args[1:] {
		if !filepath.IsAbs(arg) {
			arg = filepath.Join(cwd, arg)
		}
		if found := readWithImports(arg); len(found) > 0 && filepath.Ext(arg) != ".json" {
			sources = found
			break
		}
	}
	return namesOnlySIGTERM(sources)
}

func namesOnlySIGTERM(sources []string) (found bool) {
	p := sourcePatterns()
	for _, source := range sources {
		source = p.irrelevant.ReplaceAllString(source, "")
		if p.sigint.MatchString(source) {
			return false
		}
		found = found || p.installs.MatchString(source) && p.sigterm.MatchString(source)
	}
	return found
}

func readWithImports(script string) (sources []string) {
	paths := []string{script}
	for i := 0; i < len(paths) && i < mostSources; i++ {
		source := readSource(paths[i])
		if source == "" {
			continue
		}
		sources = append(sources, source)
		for _, match := range sourcePatterns().imports.FindAllStringSubmatch(source, mostSources) {
			path := filepath.Join(filepath.Dir(paths[i]), match[1]+match[2])
			if filepath.Ext(path) == "" {
				path += ".rb"
			}
			if !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return sources
}

// readSource returns nothing for what is no regular file of a script's size.
func readSource(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > largestSource {
		return ""
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, largestSource)) // A part is as good as nothing.
	return string(text)
}
