package view

// Line prints untrusted text as one line, with control characters escaped.
func (s Screen) Line(text string) { s.Printf("%s\n", printable(text)) }

// Printable escapes the control characters in untrusted text.
func Printable(text string) string { return printable(text) }
