package resolve

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gpm/ipc"
	sh "gpm/ipc/shell"
	"gpm/supervisor/internal/revision/release"
)

// pinner pins the paths in the words of one command.
type pinner struct {
	links
	env ipc.Env
	// folder is where a relative path starts. A cd in a command line changes it.
	folder string
	// previous is the word before the present one.
	previous string
	// movesLinks is set once a command line has named a program that works on a link itself.
	movesLinks bool
	// files are the code files that the words have named.
	files []string
}

// line pins the paths in a shell's command line.
func (p *pinner) line(line string) string {
	return patterns().shellPieces.ReplaceAllStringFunc(line, func(piece string) string {
		var escaper *strings.Replacer
		switch piece[0] {
		case '\'':
			escaper = strings.NewReplacer(`'`, `'\''`)
		case '"':
			escaper = strings.NewReplacer(`"`, `\"`, `\`, `\\`, `$`, `\$`, "`", "\\`")
		default:
			return p.words(piece, sh.Quote)
		}
		quote := piece[:1]
		return quote + p.argument(piece[1:len(piece)-1], escaper.Replace) + quote
	})
}

// argument pins an argument as one path if a file has that name with its spaces. Otherwise it pins each word.
func (p *pinner) argument(text string, escape func(string) string) string {
	option, value, hasOption := strings.Cut(text, "=")
	if !hasOption {
		option, value = "", text
	}
	path, _ := p.locate(value)
	if _, missing := os.Lstat(p.Pin(path)); missing != nil || !strings.Contains(value, " ") {
		return p.words(text, escape)
	}
	if !hasOption {
		return p.word(value, escape)
	}
	p.previous = option
	return option + "=" + p.word(value, escape)
}

func (p *pinner) words(text string, escape func(string) string) string {
	return patterns().path.ReplaceAllStringFunc(text, func(word string) string { return p.word(word, escape) })
}

// word pins a word that is a path through a link to code. It returns any other word as it is.
func (p *pinner) word(word string, escape func(string) string) string {
	isShortOption := len(word) > 2 && word[0] == '-' && word[1] != '-' && strings.Contains(word, "/")
	if isShortOption {
		p.previous = word[:2]
		return word[:2] + p.word(word[2:], escape)
	}
	previous := p.previous
	p.previous = word
	path, rest := p.locate(word)
	isPath := strings.Contains(word, "/") || release.IsSource(word) || patterns().takesFolder.MatchString(previous)
	p.movesLinks = p.movesLinks || slices.Contains([]string{"ln", "mv", "rm", "unlink", "readlink"}, word)
	_, notLink := os.Readlink(path)
	isOperand := p.movesLinks && notLink == nil && !patterns().takesFolder.MatchString(previous)
	if !isPath || isOperand {
		return word
	}
	pinned := p.path(path)
	if previous == "cd" || previous == "pushd" {
		p.folder = pinned
	}
	if pinned == path {
		return word
	}
	return escape(pinned) + rest
}

// locate returns the absolute path that a word begins with, and the rest, which a shell or the program expands.
func (p *pinner) locate(word string) (path, rest string) {
	path = strings.ReplaceAll(word, `\ `, " ")
	first, below, _ := strings.Cut(path, "/")
	if first == "~" {
		path = p.env["HOME"] + "/" + below
	} else if name, isVariable := strings.CutPrefix(first, "$"); isVariable && p.env[strings.Trim(name, "{}")] != "" {
		path = p.env[strings.Trim(name, "{}")] + "/" + below
	}
	if at := strings.IndexAny(path, "$*?[{"); at >= 0 {
		at = max(strings.LastIndex(path[:at], "/"), 0)
		path, rest = path[:at], path[at:]
	} else if strings.HasSuffix(word, "/") {
		rest = "/"
	}
	if !filepath.IsAbs(path) {
		path = p.folder + "/" + path
	}
	if strings.Contains(path+"/", "/../") { // filepath.Clean would drop a link that comes before "..".
		return path, rest
	}
	return filepath.Clean(path), rest
}

// path pins the links on the way to a file or a folder, if they lead to code.
func (p *pinner) path(path string) string {
	path = p.Pin(path)
	isCode := regular(path) && (release.IsSource(path) || isProgram(path))
	folder := path
	if regular(path) {
		folder = filepath.Dir(path)
	}
	link := ipc.FindLink(folder)
	if isCode {
		p.addLinkTo(path)
	} else if link.Path != "" && (isCurrent(link) || release.HoldsCode(link.Target)) {
		p.addLink(link)
	}
	path = p.Pin(path)
	if !isCode || isInterpreter(path) {
		return path
	}
	if _, notLink := os.Readlink(path); notLink == nil && release.IsSource(path) {
		target, _ := p.pinFile(path)
		path = cmp.Or(target, path)
	}
	p.files = append(p.files, path)
	return path
}

// isProgram reports whether a file is a program. The mode alone does not tell, as some mounts make every file
// executable.
func isProgram(path string) bool { return filepath.Ext(path) == "" && executable(path) }
