package monit

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

const (
	// The alternate screen, no cursor, no wrapping, and marks around pasted text.
	takeOver = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h"
	giveBack = "\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l"
)

// terminal draws the screen. It ignores write errors: if the terminal has gone, the input ends too, and so does monit.
type terminal struct {
	before        *term.State
	width, height int
	shown         map[int]string
}

func openTerminal() (*terminal, error) {
	before, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return nil, fmt.Errorf("cannot take over the terminal: %w", err)
	}
	fmt.Print(takeOver)
	t := &terminal{before: before}
	t.measure()
	return t, nil
}

func (t *terminal) close() {
	fmt.Print(giveBack)
	_ = term.Restore(int(os.Stdin.Fd()), t.before)
}

// measure reads the terminal's size. It forces a full redraw, as a terminal rearranges its text when it is resized.
func (t *terminal) measure() {
	t.width, t.height, _ = term.GetSize(int(os.Stdout.Fd()))
	if t.width == 0 || t.height == 0 { // A serial line has no size.
		t.width = 80
		t.height = 24
	}
	t.shown = map[int]string{}
}

// draw sends the lines that have changed, in one write.
func (t *terminal) draw(lines []string) {
	var changes strings.Builder
	for row, line := range lines {
		if old, known := t.shown[row]; !known || old != line {
			fmt.Fprintf(&changes, "\x1b[%dH\x1b[K%s", row+1, line)
			t.shown[row] = line
		}
	}
	fmt.Print(changes.String())
}
