package resolve

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gpm/ipc"
	"gpm/supervisor/internal/revision"
)

// links adds to the pins of a revision that is being resolved.
type links struct{ *revision.Pins }

func (r resolver) links() links { return links{&r.Pins} }

type commandPatterns struct {
	systemLink, path, shellPieces, takesFolder, takesLine *regexp.Regexp
}

// patterns are compiled at their first use, so that they do not slow the start of every command.
var patterns = sync.OnceValue(func() (all commandPatterns) {
	// The links of the operating system lead to no release.
	all.systemLink = regexp.MustCompile(`^/(bin|sbin|lib\w*|var/run|var/lock|(dev|proc|sys|usr/lib\w*)/.*)$`)
	// A run of these characters may be a path.
	all.path = regexp.MustCompile(`(?:\\ |[^\s"'=:,;&|<>()\x60])+`)
	// A command line consists of quoted texts and what lies between them.
	all.shellPieces = regexp.MustCompile(`(?s)'[^']*'|"(?:\\.|[^"\\])*"|(?:\\.|[^'"\\])+`)
	// After such a word, a bare name is a folder, and not a plain value.
	all.takesFolder = regexp.MustCompile(
		`^(cd|pushd|-C|-cp|--?[\w-]*(dir|directory|path|prefix|cwd|root))$|(^|/)(node|bun)$`)
	// A shell's option -c may be bundled with others.
	all.takesLine = regexp.MustCompile(`^-[a-z]*c$`)
	return all
})

// searchPaths are the variables that tell a runtime where to load code from.
var searchPaths = []string{
	"PATH", "NODE_OPTIONS", "NODE_PATH", "PYTHONPATH",
	"VIRTUAL_ENV", "CLASSPATH", "RUBYLIB", "BUNDLE_GEMFILE", "PERL5LIB",
}

// addLink pins a link to a folder. The first link counts as the release's, unless a later link is named "current".
func (p links) addLink(link ipc.Link) {
	if !p.lacks(link) {
		return
	}
	if p.Release.Path == "" || isCurrent(link) && !isCurrent(p.Release) {
		link, p.Release = p.Release, link
	}
	if link.Path != "" {
		p.OtherLinks = append(slices.Clip(p.OtherLinks), link)
	}
}

// addLinkTo pins the link on the way to a script or a program. The link to an interpreter is not the release's.
func (p links) addLinkTo(file string) {
	link := ipc.FindLink(filepath.Dir(file))
	if !isInterpreter(file) {
		p.addLink(link)
	} else if p.lacks(link) {
		p.OtherLinks = append(slices.Clip(p.OtherLinks), link)
	}
}

// lacks reports whether a link should be pinned, and is not pinned yet.
func (p links) lacks(link ipc.Link) bool {
	isPinned := slices.ContainsFunc(p.FolderLinks(), func(known ipc.Link) bool { return known.Path == link.Path })
	return link.Path != "" && !isPinned && !patterns().systemLink.MatchString(link.Path)
}

// addRelease pins a link that is known to be the release's.
func (p links) addRelease(link ipc.Link) {
	if link.Path != "" {
		former := p.Release
		p.Release = link
		p.OtherLinks = append(slices.Clip(p.OtherLinks), former)
		p.OtherLinks = slices.DeleteFunc(p.OtherLinks, func(other ipc.Link) bool { return other.Path == "" })
	}
}

func isCurrent(link ipc.Link) bool { return filepath.Base(link.Path) == "current" }

// pinFile returns the file that a path leads to, or led to when it was pinned.
func (p links) pinFile(path string) (string, error) {
	if at := slices.IndexFunc(p.FileLinks, func(link ipc.Link) bool { return link.Path == path }); at >= 0 {
		path = p.FileLinks[at].Target
	}
	target, err := filepath.EvalSymlinks(path)
	_, notLink := os.Readlink(path)
	if err == nil && notLink == nil {
		p.FileLinks = append(slices.Clip(p.FileLinks), ipc.Link{Path: path, Target: target})
	}
	return target, err
}

// pinCwd finds the working folder, and pins the links on the way to that folder and to the script.
func (r resolver) pinCwd() (err error) {
	r.links().addLink(ipc.FindLink(r.Pin(r.Spec.Cwd)))
	if r.Cwd, err = realFolder(r.Pin(r.Spec.Cwd)); err != nil {
		return &ipc.KeyError{Key: "cwd", Err: err}
	}
	if script := r.Absolute(r.Spec.Script); regular(script) || !strings.Contains(r.Spec.Script, " ") {
		r.links().addLinkTo(script)
	}
	return nil
}

// pinSearchPaths pins the paths in the searchPaths variables. It must run after all links are known.
func (r resolver) pinSearchPaths() error {
	for _, name := range searchPaths {
		if value, isSet := r.Env[name]; isSet {
			r.Env[name] = r.Pin(value)
		}
	}
	return nil
}
