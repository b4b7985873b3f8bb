package ecosystem

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// parseJSON reads what PM2 does, which takes JSON as a JavaScript expression: JSON5, and arithmetic on its numbers.
func parseJSON(text string) (document, error) {
	p := &parser{scanner: newScanner(text)}
	if p.token.kind == endToken {
		return document{}, p.err
	}
	root, at := p.sum()
	p.takes(";")
	if p.token.kind != endToken {
		p.expected("the end of the file")
	}
	return document{root: root, at: at}, p.err
}

func opensAsJSON(text string) bool {
	s := newScanner(text)
	return s.takes("{") || s.takes("[")
}

// parser reads lenient JSON. Its methods need not check for errors, as the scanner ends the text at the first error.
type parser struct {
	*scanner
	depth int
}

func (p *parser) sum() (any, *place) { return p.chain("+-", p.product) }

func (p *parser) product() (any, *place) { return p.chain("*/", p.operand) }

func (p *parser) chain(operators string, operand func() (any, *place)) (any, *place) {
	value, at := operand()
	for p.token.kind == markToken && strings.Contains(operators, p.token.text) {
		operator := p.token.text
		p.advance()
		right, _ := operand()
		value = p.calculate(value, operator, right)
	}
	return value, at
}

func (p *parser) calculate(left any, operator string, right any) any {
	a := p.number(left)
	b := p.number(right)
	result := map[string]float64{"+": a + b, "-": a - b, "*": a * b, "/": a / b}[operator]
	if math.IsInf(result, 0) || math.IsNaN(result) {
		p.fail(errors.New("the result is not a number; check the arithmetic"))
	}
	return result
}

func (p *parser) number(value any) float64 {
	switch value := value.(type) {
	case float64:
		return value
	case interface{ Float64() (float64, error) }:
		number, _ := value.Float64() // A number that is out of range becomes infinite.
		return number
	}
	p.fail(errors.New("only numbers can be calculated with; write the value out, or make this a .config.js file"))
	return 0
}

func (p *parser) operand() (value any, at *place) {
	at = &place{line: p.token.line}
	defer func() { p.depth-- }()
	p.depth++
	if p.depth > deepestNesting+1 {
		p.fail(errTooDeep)
	}
	switch token := p.token; {
	case p.takes("{"):
		return p.table(at), at
	case p.takes("["):
		return p.list(at), at
	case p.takes("("):
		value, at = p.sum()
		if !p.takes(")") {
			p.expected("a )")
		}
	case p.takes("-") || p.takes("+"):
		value, _ = p.operand()
		value = p.calculate(0.0, token.text, value)
	case token.kind == valueToken:
		value = token.value
		p.advance()
	case token.kind == wordToken:
		p.fail(fmt.Errorf("%.40q is not a value; put text in quotes, and code in a .config.js file", token.text))
	default:
		p.expected("a value")
	}
	return value, at
}

func (p *parser) table(at *place) map[string]any {
	table := map[string]any{}
	p.items(at, "}", func() {
		key := p.token.text
		line := p.token.line
		if p.token.kind != wordToken && p.token.kind != valueToken {
			p.expected("a key or a }")
		}
		p.advance()
		if !p.takes(":") {
			p.expected("a colon")
		}
		table[key], at.parts[key] = p.sum()
		at.parts[key].line = line
	})
	return table
}

func (p *parser) list(at *place) []any {
	list := []any{}
	p.items(at, "]", func() {
		item, itemAt := p.sum()
		at.parts[strconv.Itoa(len(list))] = itemAt
		list = append(list, item)
	})
	return list
}

func (p *parser) items(at *place, closer string, item func()) {
	at.parts = map[string]*place{}
	for p.err == nil && !p.takes(closer) {
		item()
		if !p.takes(",") && !p.sees(closer) {
			p.expected("a comma or a " + closer)
		}
	}
}

func (p *parser) expected(what string) {
	if p.token.kind == endToken {
		p.fail(fmt.Errorf("the file ends where %s should be; close every bracket", what))
	} else {
		p.fail(fmt.Errorf("%s should be before %.20q; add it, or remove what is out of place", what, p.token.text))
	}
}
