package ipc

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxInstances is the most instances that one app may have.
const MaxInstances = 4096

// Escaped, a name of this length still fits in a file name.
const maxNameBytes = 80

// Validate checks what no single value shows. Its error is a *KeyError.
func (s *Spec) Validate() error {
	for _, check := range []KeyError{
		{"script", require(strings.TrimSpace(s.Script) != "", "it is missing; name the file or command to run")},
		{"name", checkName(s.Name)},
		{"namespace", checkName(s.Namespace)},
		{"cwd", require(filepath.IsAbs(s.Cwd), "it must be an absolute path")},
		{"port", require(s.Port <= 65535, "the highest port is 65535")},
		{"instance_var", checkVariable(s.InstanceVar)},
		{"listen_timeout", require(s.ListenTimeout > 0, "no instance can start in no time; give a duration such as 30s")},
	} {
		if check.Err != nil {
			return &check
		}
	}
	return nil
}

func require(holds bool, otherwise string) error {
	if holds {
		return nil
	}
	return errors.New(otherwise)
}

// checkName keeps a name apart from every other form of target.
func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("it is empty")
	case len(name) > maxNameBytes:
		return fmt.Errorf("it is longer than %d bytes; choose a shorter one", maxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fmt.Errorf("%q has a character that cannot be printed; remove it", name)
	case name == "all" || strings.Trim(name, "0123456789") == "" || name[0] == '/' || name[0] == '-':
		return fmt.Errorf("%q would be read as an id, a flag or a pattern; choose another", name)
	}
	return nil
}

func checkVariable(name string) error {
	if name == "" || strings.ContainsAny(name, "=\x00") {
		return fmt.Errorf("%q cannot name a variable", name)
	}
	return nil
}
