package kubernetes

import (
	"fmt"
	"hash/crc32"
	"strings"

	"go.yaml.in/yaml/v3"
)

// text is a string from the user. It is written in double quotes, so that every version of YAML reads it the same.
type text string

func (t text) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(t)}, nil
}

// verbatim keeps the kubelet from expanding $(NAME) in a command, and from halving $$.
func verbatim(words []string) (escaped []text) {
	for _, word := range words {
		escaped = append(escaped, text(strings.ReplaceAll(word, "$", "$$")))
	}
	return escaped
}

// label turns an app's name into one that is valid for every kind of object.
// A Service's name must begin with a letter, and a CronJob's has at most 52 characters.
func label(name string) string {
	const longest = 52
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9')
	})
	if len(words) == 0 || words[0][0] < 'a' {
		words = append([]string{"app"}, words...)
	}
	id := strings.Join(words, "-")
	// Add a checksum, as the dropped characters may be the only difference between two names.
	if len(id) > longest || strings.ContainsFunc(name, func(r rune) bool { return r > '~' }) {
		stem := strings.TrimRight(id[:min(len(id), longest-9)], "-")
		id = fmt.Sprintf("%s-%08x", stem, crc32.ChecksumIEEE([]byte(name)))
	}
	return id
}
