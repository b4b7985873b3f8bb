package view

// Line prints text of any origin as one line.
func (s Screen) Line(text string) { s.Printf("%s\n", printable(text)) }
