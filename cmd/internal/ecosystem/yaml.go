package ecosystem

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"gpm/ipc"
)

// largestExpansion limits a YAML file with its aliases written out, as a few aliases can exhaust any memory.
const largestExpansion = 2 * largestFile

func parseYAML(text string) (document, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var doc document
	e := new(expansion)
	for {
		var node yaml.Node
		err := decoder.Decode(&node)
		switch {
		case errors.Is(err, io.EOF):
			return doc, nil
		case err != nil:
			return doc, yamlFault(err)
		case node.Content[0].Tag == "!!null":
		case doc.root != nil:
			err := errors.New("a second document begins here; put all the apps in one list")
			return doc, syntaxError{node.Line, err}
		default:
			doc.root, doc.at = e.value(node.Content[0], 0)
			if e.err != nil {
				return doc, e.err
			}
		}
	}
}

func yamlFault(err error) error {
	var line int
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if _, err := fmt.Sscanf(message, "line %d:", &line); err == nil {
		_, message, _ = strings.Cut(message, ": ")
	}
	if strings.Contains(message, "max depth") {
		return syntaxError{line, errTooDeep}
	}
	err = fmt.Errorf("%s; indent with spaces, and put quotes round a value that has * @ : or #", message)
	return syntaxError{line, err}
}

// expansion turns nodes into values, and stops at the first error.
type expansion struct {
	size int
	err  error
}

func (e *expansion) fail(node *yaml.Node, err error) {
	e.err = cmp.Or(e.err, error(syntaxError{node.Line, err}))
}

func (e *expansion) value(node *yaml.Node, depth int) (any, *place) {
	at := &place{line: node.Line}
	e.size += 8 + len(node.Value)
	switch {
	case e.err != nil:
	case depth > deepestNesting:
		e.fail(node, errTooDeep)
	case e.size > largestExpansion:
		e.fail(node,
			fmt.Errorf("with its aliases written out, the file is over %s; use fewer", ipc.Size(largestExpansion)))
	case node.Kind == yaml.AliasNode:
		return e.value(node.Alias, depth)
	case node.Kind == yaml.MappingNode:
		return e.table(node, depth)
	case node.Kind == yaml.SequenceNode:
		list := make([]any, len(node.Content))
		at := newPlace(node.Line)
		for i, item := range node.Content {
			list[i], at.parts[strconv.Itoa(i)] = e.value(item, depth+1)
		}
		return list, at
	default:
		return scalarOf(node), at
	}
	return nil, at
}

func (e *expansion) table(node *yaml.Node, depth int) (map[string]any, *place) {
	table := map[string]any{}
	at := newPlace(node.Line)
	own := map[string]bool{}
	for i := 0; i < len(node.Content); i += 2 {
		key := cmp.Or(node.Content[i].Alias, node.Content[i])
		value, valueAt := e.value(node.Content[i+1], depth+1)
		e.size += len(key.Value)
		switch {
		case key.Kind != yaml.ScalarNode:
			e.fail(key, errors.New("a key must be plain text; put quotes round a value that begins with {"))
		case key.Tag == "!!merge":
			if !merge(table, at, value, valueAt) {
				e.fail(key, errors.New("<< takes a table or a list of tables, such as *defaults"))
			}
		case own[key.Value]:
			e.fail(key, fmt.Errorf("%s is also on line %d; keep one of them", key.Value, at.parts[key.Value].line))
		default:
			valueAt.line = key.Line
			table[key.Value] = value
			at.parts[key.Value] = valueAt
			own[key.Value] = true
		}
	}
	return table, at
}

// merge adds the keys that a table lacks, and reports whether they came from tables.
func merge(table map[string]any, at *place, from any, fromAt *place) bool {
	if list, isList := from.([]any); isList {
		for i, item := range list {
			if !merge(table, at, item, fromAt.of(strconv.Itoa(i))) {
				return false
			}
		}
		return true
	}
	source, isTable := from.(map[string]any)
	for key, value := range source {
		if _, has := table[key]; !has {
			table[key] = value
			at.parts[key] = fromAt.of(key)
		}
	}
	return isTable
}

// scalarOf keeps numbers and dates as they are written. Version 1.10 must not become 1.1, and 0123 is not octal.
func scalarOf(node *yaml.Node) any {
	switch node.ShortTag() {
	case "!!null":
		return nil
	case "!!bool":
		return strings.EqualFold(node.Value, "true")
	case "!!float", "!!int":
		var number json.Number
		if json.Unmarshal([]byte(node.Value), &number) == nil && string(number) == node.Value {
			return number
		}
	}
	return node.Value
}
