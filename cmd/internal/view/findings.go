package view

// Finding is the result of one check of `gpm doctor`.
type Finding struct {
	Check   string `json:"check"`
	OK      bool   `json:"ok"`
	Summary string `json:"summary"`
	Remedy  string `json:"remedy,omitempty"`
}

// Findings prints each finding, with its remedy below it.
func (s Screen) Findings(findings []Finding) {
	for _, f := range findings {
		verdict := s.paint(green, "ok  ")
		if !f.OK {
			verdict = s.paint(yellow, "warn")
		}
		s.Printf("%s  %-11s  %s\n", verdict, f.Check, printable(f.Summary))
		if f.Remedy != "" {
			s.Printf("%19sremedy: %s\n", "", printable(f.Remedy))
		}
	}
}
