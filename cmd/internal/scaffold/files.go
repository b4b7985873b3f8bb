// Package scaffold writes new ecosystem files.
package scaffold

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// File is a file to create.
type File struct {
	Path, Text string
	Mode       os.FileMode
}

// Create makes all the files or none, and replaces nothing.
func Create(files ...File) error {
	for i, f := range files {
		if err := f.create(); err != nil {
			for _, made := range files[:i] {
				err = errors.Join(err, os.Remove(made.Path))
			}
			return err
		}
	}
	return nil
}

func (f File) create() error {
	file, err := os.OpenFile(f.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.Mode)
	if os.IsExist(err) {
		return fmt.Errorf("%s exists, so nothing was written; move it away, or run this in another folder", f.Path)
	}
	if err != nil {
		return fmt.Errorf("%w; run this in a folder that you can write to", err)
	}
	_, err = file.WriteString(f.Text)
	if err = cmp.Or(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(f.Path))
	}
	return nil
}

// Slug turns any text into a short file name that has no slash, and begins with neither a dot nor a dash.
func Slug(text string) string {
	const longest = 60
	slug := regexp.MustCompile(`[^\pL\pN_.-]+`).ReplaceAllString(text, "-")
	return cmp.Or(strings.Trim(strings.ToValidUTF8(slug[:min(len(slug), longest)], ""), ".-"), "app")
}
