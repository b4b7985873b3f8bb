package view

import (
	"fmt"
	"strings"

	"github.com/mattn/go-runewidth"

	"gpm/cmd/internal/view"
	"gpm/ipc"
)

// grid is a table in a frame. A column grows to hold its cells, so that grep finds a long name whole.
type grid struct {
	rows   [][]any
	widths []int
	headed bool
}

// A locale that draws ambiguous characters wide must not move the columns.
func widthOf(text string) int { return new(runewidth.Condition).StringWidth(text) }

// add takes texts, numbers, and statuses, which get their colour.
func (g *grid) add(cells ...any) {
	for column, cell := range cells {
		if text, isText := cell.(string); isText { // A script splits the row at its bars.
			cells[column] = strings.ReplaceAll(strings.ReplaceAll(view.Printable(text), "│", "|"), "\t", `\t`)
		}
		if column == len(g.widths) {
			g.widths = append(g.widths, 0)
		}
		g.widths[column] = max(g.widths[column], widthOf(fmt.Sprint(cells[column])))
	}
	g.rows = append(g.rows, cells)
}

func (g *grid) rule(left, joint, right string) string {
	parts := make([]string, len(g.widths))
	for column, width := range g.widths {
		parts[column] = strings.Repeat("─", width+2)
	}
	return left + strings.Join(parts, joint) + right + "\n"
}

func (g *grid) fits(s view.Screen) bool {
	return s.Fits(widthOf(strings.TrimSpace(g.rule("┌", "┬", "┐"))))
}

func (g *grid) print(s view.Screen) {
	var text strings.Builder
	text.WriteString(g.rule("┌", "┬", "┐"))
	for n, row := range g.rows {
		if g.headed && n == 1 {
			text.WriteString(g.rule("├", "┼", "┤"))
		}
		for column, cell := range row {
			shown := fmt.Sprint(cell)
			padding := strings.Repeat(" ", g.widths[column]-widthOf(shown))
			if status, isStatus := cell.(ipc.Status); isStatus {
				shown = s.Status(status)
			}
			text.WriteString("│ " + shown + padding + " ")
		}
		text.WriteString("│\n")
	}
	s.Printf("%s%s", &text, g.rule("└", "┴", "┘"))
}
