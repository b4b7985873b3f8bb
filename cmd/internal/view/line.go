package view

// Line prints text of any origin as one line.
func (s Screen) Line(text string) { s.Printf("%s\n", printable(text)) }

// Printable is text of any origin as a part of one line.
func Printable(text string) string { return printable(text) }
