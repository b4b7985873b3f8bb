package kubernetes

import (
	"fmt"
	"hash/crc32"
	"strings"

	"go.yaml.in/yaml/v3"
)

// text is the user's. In double quotes, every version of YAML reads it the same.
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

// label makes a name fit every kind: a Service's begins with a letter, and a CronJob's has up to 52 characters.
func label(name string) string {
	const longest = 52
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < '0' || r > '9')
	})
	if len(words) == 0 || words[0][0] < 'a' {
		words = append([]string{"app"}, words...)
	}
	id := strings.Join(words, "-")
	// What is dropped may be all that tells two apart.
	if len(id) > longest || strings.ContainsFunc(name, func(r rune) bool { return r > '~' }) {
		stem := strings.TrimRight(id[:min(len(id), longest-9)], "-")
		id = fmt.Sprintf("%s-%08x", stem, crc32.ChecksumIEEE([]byte(name)))
	}
	return id
}
