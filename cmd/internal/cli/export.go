package cli

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/ecosystem"
	"gpm/cmd/internal/kubernetes"
	"gpm/ipc"
)

func exportVerb(ui *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export kubernetes FILE",
		Short: "Print the Kubernetes objects that run an ecosystem file's apps",
		Args:  takes(2, 2),
		Long: `Print the Kubernetes objects that run an ecosystem file's apps.

What does not carry over is listed on standard error. It starts nothing.`,
		Example: "  gpm export kubernetes ecosystem.toml --image shop:1.4 --env production >shop.yaml",
	}
	var options kubernetes.Options
	var ch fileFlags
	ch.addFlags(cmd, "add the variables of env_`NAME`, which override env")
	cmd.Flags().StringVar(&options.Image, "image", "",
		"the container `IMAGE` that holds the project and its interpreters")
	cmd.Flags().StringVar(&options.Workdir, "workdir", "",
		"the `FOLDER` in the image that holds the project (default: its WORKDIR)")
	cmd.Flags().BoolVar(&options.Secrets, "secrets", false, "also print Secrets, with the values of env_file")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		switch {
		case args[0] != "kubernetes" && args[0] != "k8s":
			return fmt.Errorf("gpm cannot export to %q; usage: gpm export kubernetes FILE --image IMAGE", args[0])
		case options.Image == "" || strings.ContainsFunc(options.Image, unicode.IsSpace):
			return errors.New("name the image that holds the project, as in --image shop:1.4")
		case options.Workdir != "" && !path.IsAbs(options.Workdir):
			return errors.New("--workdir takes an absolute path in the image, such as /app")
		}
		export, err := convertForKubernetes(ui, &ch, args[1], options)
		if err != nil {
			return err
		}
		if ui.json {
			err = ui.show(object{"apiVersion": "v1", "kind": "List", "items": export.Objects}, nil)
		} else {
			err = export.WriteYAML(ui.out)
		}
		for _, note := range export.Notes {
			ui.errs.Warning(note.String())
		}
		return err
	}
	return cmd
}

func convertForKubernetes(
	ui *console, ch *fileFlags, name string, options kubernetes.Options,
) (*kubernetes.Export, error) {
	if !ecosystem.Is(name) {
		return nil, fmt.Errorf("%s is not an ecosystem file; `gpm init` writes one", name)
	}
	file, err := ch.load(name, nil) // No daemon is asked, so the output depends on the file alone.
	for _, warning := range file.Warnings {
		ui.errs.Warning(warning)
	}
	if err != nil {
		return nil, err
	}
	if options.Apps, err = ch.named(file.Apps); err != nil {
		return nil, err
	}
	options.Environment = ch.environmentName()
	selected := slices.DeleteFunc(slices.Clone(file.Apps), func(app ipc.Declaration) bool {
		return !slices.Contains(options.Apps, app.Spec.Name)
	})
	d := deployment{ui: ui, fileFlags: *ch, files: []*ecosystem.File{file}, command: ipc.Command{Apps: selected}}
	d.warnOfEnvironment()
	export, err := kubernetes.Convert(file.Apps, options)
	return export, d.withFilePosition(err)
}
