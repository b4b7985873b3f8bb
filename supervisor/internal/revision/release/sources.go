package release

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	// A folder with more entries than this is taken to hold data.
	mostInFolder = 2_000
	// A package with more entries than this is known by its commit, its entry files and its lock files alone.
	mostInPackage = 20_000
)

var (
	manifests = []string{
		"package.json", "pyproject.toml", "requirements.txt", "setup.py", "Pipfile", "Gemfile", "composer.json",
		"deno.json", "pom.xml",
	}
	// lockFiles stand for the installed dependencies, which are too many to read.
	lockFiles = []string{
		"package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb", "deno.lock",
		"poetry.lock", "uv.lock", "Pipfile.lock", "Gemfile.lock", "composer.lock", ".next/BUILD_ID",
	}
	sourceExtensions = strings.Fields(`.js .cjs .mjs .jsx .ts .cts .mts .tsx .vue .svelte .py .rb .ru .php .pl .pm .lua
		.sh .jar .war .dll .ex .exs .ejs .hbs .pug .njk .erb .jinja .j2 .twig`)
	// pageExtensions count only in templateFolders, as apps often generate pages.
	pageExtensions  = []string{".html", ".css"}
	templateFolders = []string{"templates", "views"}
	// installedFolders hold dependencies, at any depth.
	installedFolders = []string{"node_modules", "__pycache__", "site-packages"}
	// writtenFolders, at the root of a package, hold what the app writes or what has been installed.
	writtenFolders = strings.Fields("coverage releases temp tmp upload uploads var vendor venv")
	// mixedFolders, at the root of a package, may be a module or hold data. Only the files directly in them count.
	mixedFolders = strings.Fields("cache data log logs media storage")
)

// IsSource reports whether a file's name is that of code.
func IsSource(path string) bool { return slices.Contains(sourceExtensions, filepath.Ext(path)) }

// sources lists the source files of a package. It reports false if the package is too large.
func sources(root string) (files []string, complete bool) {
	seen := 0
	for folders := []string{root}; len(folders) > 0; folders = folders[1:] {
		folder := folders[0]
		entries, tooMany := list(folder)
		seen += len(entries)
		if seen > mostInPackage || tooMany && folder == root {
			return nil, false
		}
		if tooMany || folder != root && slices.ContainsFunc(entries, marksOtherPackage) {
			continue
		}
		isMixed := filepath.Dir(folder) == root && slices.Contains(mixedFolders, filepath.Base(folder))
		for _, entry := range entries {
			path := filepath.Join(folder, entry.Name())
			if isMixed && (entry.IsDir() || filepath.Ext(path) == ".php") { // PHP writes its caches as source files.
				continue
			}
			if entry.IsDir() && mayHoldSources(entry.Name(), folder == root) {
				folders = append(folders, path)
			} else if entry.Type().IsRegular() && isCode(path[len(root):]) {
				files = append(files, path)
			}
		}
	}
	slices.Sort(files)
	return files, true
}

// list reads a folder's entries, up to a limit. It returns nothing for a folder that cannot be read.
func list(folder string) (entries []os.DirEntry, tooMany bool) {
	opened, err := os.OpenFile(folder, readFlags, 0)
	if err != nil {
		return nil, false
	}
	defer opened.Close()
	entries, _ = opened.ReadDir(mostInFolder + 1)
	return entries, len(entries) > mostInFolder
}

// marksOtherPackage reports whether an entry marks its folder as another checkout, a Python virtual environment, or
// gpm's home.
func marksOtherPackage(entry os.DirEntry) bool {
	return entry.Name() == ".git" && entry.IsDir() || entry.Name() == "pyvenv.cfg" || entry.Name() == "gpm.lock"
}

func mayHoldSources(name string, atRoot bool) bool {
	isWritten := atRoot && slices.Contains(writtenFolders, name) || name == "uploads"
	return !strings.HasPrefix(name, ".") && !slices.Contains(installedFolders, name) && !isWritten
}

// isCode reports whether a file counts as code. path is relative to the package's root, and begins with a slash.
func isCode(path string) bool {
	name := filepath.Base(path)
	if slices.Contains(pageExtensions, filepath.Ext(name)) {
		return slices.ContainsFunc(templateFolders, func(folder string) bool {
			return strings.Contains(path, "/"+folder+"/")
		})
	}
	// An ecosystem file holds settings, which a revision records by itself.
	isSettings := strings.HasPrefix(name, "ecosystem.") || strings.HasPrefix(name, "pm2.")
	return IsSource(name) && !isSettings && !strings.HasPrefix(name, ".") || slices.Contains(manifests, name)
}

var jsonImport = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:require\(|import\(|from )\s*['"](\.[^'"\n]*\.json)['"]$`)
})

// importedJSON lists the JSON files that a module loads as code. Any other JSON file may be the app's data.
func importedJSON(module []byte, folder string) (paths []string) {
	const longestImport = 256
	for end := 0; ; {
		at := bytes.Index(module[end:], []byte(".json"))
		if at < 0 {
			return paths
		}
		end = min(end+at+len(".json'"), len(module))
		if found := jsonImport().FindSubmatch(module[max(end-longestImport, 0):end]); found != nil {
			paths = append(paths, filepath.Join(folder, string(found[1])))
		}
	}
}
