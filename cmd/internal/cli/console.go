package cli

import (
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/view"
	"gpm/ipc"
	"gpm/logs"
)

// console is where a verb prints, with the global flags that say how.
type console struct {
	out, errs    view.Screen
	dialect      dialect
	json, silent bool
	indent       string // of JSON output
}

// object is a JSON object in a verb's report.
type object = map[string]any

// errReported ends a verb that has printed its own failure.
var errReported = errors.New("reported")

func (ui *console) addGlobalFlags(root *cobra.Command) {
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(unknownFlag)
	root.PersistentFlags().BoolVar(&ui.json, "json", false, "print JSON, and nothing else, on standard output")
	root.PersistentFlags().BoolVarP(&ui.silent, "silent", "s", false, "print no progress")
	root.PersistentFlags().Bool("no-color", false, "print no colour, as under NO_COLOR")
}

// show prints the report as JSON under --json. Otherwise it calls text, which prints the report for people.
func (ui *console) show(report any, text func()) error {
	if !ui.json {
		text()
		return nil
	}
	encoder := json.NewEncoder(ui.out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", ui.indent)
	return encoder.Encode(report)
}

func (ui *console) progress(line ipc.Progress) {
	switch {
	case line.Warning || ui.json && !ui.silent:
		ui.errs.Progress(line)
	case !ui.silent:
		ui.out.Progress(line)
	}
}

func (ui *console) logPrinter(printer *view.LogPrinter) func(ipc.LogLine) error {
	return func(line ipc.LogLine) error {
		switch {
		case ui.json:
			return ui.show(line, nil)
		case line.Stream == logs.Notices:
			ui.errs.Warning(line.App + ": " + line.Text)
			return nil
		}
		return printer.Line(line)
	}
}

// delivered prints the outcome of a message for each instance. It fails if any instance was not reached.
func (ui *console) delivered(report any, deliveries []ipc.Delivery) error {
	err := ui.show(report, func() {
		for _, d := range deliveries {
			if d.Error == nil && (!ui.silent || d.Data != nil) {
				ui.out.Delivery(d)
			}
		}
	})
	for _, d := range deliveries {
		if d.Error != nil {
			ui.errs.Delivery(d)
			err = errReported
		}
	}
	return err
}
