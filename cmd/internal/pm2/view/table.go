package view

import (
	"fmt"
	"strings"

	"github.com/mattn/go-runewidth"
	"github.com/olekukonko/tablewriter"

	"gpm/cmd/internal/view"
	"gpm/ipc"
)

// table holds the cells of one of PM2's framed tables. No cell is cut short, so grep finds a long name whole.
type table struct {
	header    []string
	minWidths []int
	rows      [][]any
}

// add appends a row of texts, numbers and statuses. A status is printed in its colour.
func (t *table) add(cells ...any) { t.rows = append(t.rows, cells) }

func (t *table) fits(s view.Screen) bool {
	top, _, _ := strings.Cut(t.render(s), "\n")
	return s.Fits(widthOf(top))
}

func (t *table) print(s view.Screen) { s.Printf("%s", t.render(s)) }

func (t *table) render(s view.Screen) string {
	// tablewriter measures with this global. In an East Asian locale it would count ↺ as two columns; PM2 does not.
	runewidth.DefaultCondition.EastAsianWidth = false

	var text strings.Builder
	writer := tablewriter.NewWriter(&text)
	writer.SetAutoWrapText(false)
	writer.SetAutoFormatHeaders(false)
	writer.SetAlignment(tablewriter.ALIGN_LEFT)
	writer.SetHeaderAlignment(tablewriter.ALIGN_LEFT)
	writer.SetColumnSeparator("│")
	writer.SetRowSeparator("─")
	writer.SetCenterSeparator("┼")
	for column, width := range t.minWidths {
		writer.SetColMinWidth(column, width)
	}
	writer.SetHeader(t.header)
	writer.SetHeaderLine(len(t.rows) > 0)
	for _, row := range t.rows {
		writer.Append(cellTexts(s, row))
	}
	writer.Render()
	return withCorners(text.String())
}

// cellEscapes keeps a text inside its cell for a script that splits the row at its bars.
var cellEscapes = strings.NewReplacer("│", "|", "\t", `\t`)

func cellTexts(s view.Screen, row []any) (texts []string) {
	for _, cell := range row {
		if status, isStatus := cell.(ipc.Status); isStatus {
			texts = append(texts, s.Status(status))
		} else {
			texts = append(texts, cellEscapes.Replace(view.Printable(fmt.Sprint(cell))))
		}
	}
	return texts
}

// withCorners gives the frame its corners and edges, as tablewriter draws every junction with one character.
func withCorners(frame string) string {
	lines := strings.Split(strings.TrimSuffix(frame, "\n"), "\n")
	for i, line := range lines {
		inner := strings.Trim(line, "┼")
		switch {
		case i == 0:
			lines[i] = "┌" + strings.ReplaceAll(inner, "┼", "┬") + "┐"
		case i == len(lines)-1:
			lines[i] = "└" + strings.ReplaceAll(inner, "┼", "┴") + "┘"
		case inner != line:
			lines[i] = "├" + inner + "┤"
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

// widthOf returns the number of columns that a text takes, whatever the locale.
func widthOf(text string) int { return new(runewidth.Condition).StringWidth(text) }
