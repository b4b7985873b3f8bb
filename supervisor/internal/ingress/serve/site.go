package serve

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/url"
	"path"
	"strings"

	"gpm/ipc/fileserver"
)

const index, notFoundPage = "index.html", "/404.html"

// site answers requests from a folder.
type site struct {
	folder   string   // with no link in its path
	private  []string // paths within the folder
	homepage string
	spa      bool
	listing  bool
	login    []byte // nil if the site is open to all
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.admits(r) {
		w.Header().Set("WWW-Authenticate", `Basic realm="Authentication service", charset="UTF-8"`)
		http.Error(w, "401 Unauthorized", http.StatusUnauthorized)
		return
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "405 Method Not Allowed", http.StatusMethodNotAllowed)
		return
	}
	// A browser must ask each time, or it would miss a new release.
	w.Header().Set("Cache-Control", "no-cache")
	name := path.Clean("/" + r.URL.Path)
	if s.listing && s.listFolder(w, r, name) {
		return
	}
	f, err := s.find(name)
	if errors.Is(err, fs.ErrNotExist) {
		s.notFound(w)
		return
	}
	if err != nil {
		log.Print(err)
		http.Error(w, "500 Internal Server Error", http.StatusInternalServerError)
		return
	}
	defer f.Close()
	if name != "/" && f.name == path.Join(name, index) && !strings.HasSuffix(r.URL.Path, "/") {
		addSlash(w, r, name)
		return
	}
	w.Header().Set("Access-Control-Allow-Origin", "*") // as in PM2
	w.Header().Set("Access-Control-Allow-Methods", "GET")
	w.Header().Set("ETag", f.tag())
	http.ServeContent(w, r, f.name, f.info.ModTime(), f)
}

// addSlash redirects to a folder's path with the slash that its page's relative links need.
func addSlash(w http.ResponseWriter, r *http.Request, name string) {
	w.Header().Set("Location", (&url.URL{Path: "./" + path.Base(name) + "/", RawQuery: r.URL.RawQuery}).String())
	w.WriteHeader(http.StatusMovedPermanently)
}

func digest(username, password string) []byte {
	sum := sha256.Sum256([]byte(username + ":" + password))
	return sum[:]
}

func (s *site) admits(r *http.Request) bool {
	username, password, _ := r.BasicAuth()
	return s.login == nil || subtle.ConstantTimeCompare(s.login, digest(username, password)) == 1
}

// find opens the first file that may answer for a clean path.
func (s *site) find(name string) (*file, error) {
	choices := []string{name, path.Join(name, index)}
	switch {
	case fileserver.Hidden(name):
		choices = nil
	case name == "/":
		choices = []string{s.homepage}
	case s.spa: // As in PM2, a page at a deep route finds the assets that it names by relative paths.
		choices = append(choices, "/"+path.Base(name), s.homepage)
	}
	for _, choice := range choices {
		if f, err := s.open(choice); !errors.Is(err, fs.ErrNotExist) {
			return f, err
		}
	}
	return nil, fs.ErrNotExist
}

func (s *site) notFound(w http.ResponseWriter) {
	page, err := s.open(notFoundPage)
	if err != nil {
		http.Error(w, "404 Not Found", http.StatusNotFound)
		return
	}
	defer page.Close()
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(http.StatusNotFound)
	_, _ = io.Copy(w, page) // The client may have gone.
}
