package ipc

import "fmt"

// Input says how an instance's standard input behaves.
type Input string

// The kinds of standard input.
const (
	// OpenInput yields nothing, and never ends.
	OpenInput Input = "open"
	// EmptyInput ends at once.
	EmptyInput Input = "empty"
)

func parseInput(word string) (Input, error) {
	if input := Input(word); input == OpenInput || input == EmptyInput {
		return input, nil
	}
	return "", fmt.Errorf("%q is neither open nor empty", word)
}
