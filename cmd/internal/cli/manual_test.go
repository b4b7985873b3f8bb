package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	const readme = "../../../README.md"
	pages, _ := filepath.Glob("../../../docs/*.md")
	link := regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`)
	for _, page := range append(pages, readme) {
		for _, parts := range link.FindAllStringSubmatch(textOf(t, page), -1) {
			target := page
			if parts[1] != "" {
				target = filepath.Join(filepath.Dir(page), parts[1])
			}
			if _, err := os.Stat(target); err != nil || parts[2] != "" && !slices.Contains(anchors(t, target), parts[2]) {
				t.Errorf("%s links to %s%s, which is not there", page, parts[1], parts[2])
			}
		}
		if page != readme && !strings.Contains(textOf(t, readme), "](docs/"+filepath.Base(page)+") |") {
			t.Errorf("the README's index lacks %s", page)
		}
	}
}

func anchors(t *testing.T, page string) (all []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(textOf(t, page), -1) {
		all = append(all, "#"+strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return all
}

func textOf(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
