package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/ecosystem"
	"gpm/cmd/internal/view"
	"gpm/ipc"
)

func configVerb(ui *console, api *connection) *cobra.Command {
	cmd := &cobra.Command{
		Use: "config set|unset|get|load APP ...", Short: "Change what an app's instances are told, with no restart",
		Args: takes(0, 0), RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	set := &cobra.Command{
		Use: "set APP KEY VALUE", Short: "Set a key to a JSON value, or else to a string", Args: takes(3, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			return configure(cmd.Context(), ui, api, ipc.ConfigChange{
				Target: args[0],
				Set:    ipc.Values{args[1]: jsonOrString(args[2])},
			})
		},
	}
	set.Flags().SetInterspersed(false) // A value may be negative.
	cmd.AddCommand(set, &cobra.Command{
		Use: "unset APP KEY...", Short: "Remove keys", Args: takes(2, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return configure(cmd.Context(), ui, api, ipc.ConfigChange{Target: args[0], Unset: args[1:]})
		},
	}, &cobra.Command{
		Use: "get APP [KEY]", Short: "Print the config, or one value, as JSON", Args: takes(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error { return printConfig(ui, api, cmd, args) },
	}, &cobra.Command{
		Use: "load APP FILE", Short: "Replace the config with a JSON or TOML file's", Args: takes(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			values, err := ecosystem.LoadConfig(args[1])
			if err != nil {
				return err
			}
			return configure(cmd.Context(), ui, api, ipc.ConfigChange{Target: args[0], Set: values, Replace: true})
		},
	})
	for _, verb := range cmd.Commands() {
		verb.ValidArgsFunction = api.completeApps
	}
	return cmd
}

func jsonOrString(text string) json.RawMessage {
	if json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return ipc.Quote(text)
}

func configure(ctx context.Context, ui *console, api *connection, change ipc.ConfigChange) error {
	result, err := api.client.Configure(ctx, change)
	if err != nil {
		return asUnknownTarget(err, change.Target)
	}
	if !ui.json && !ui.silent {
		state := "unchanged, at"
		if result.Changed {
			state = "now"
		}
		ui.out.Printf("%s: the config is %s version %d\n", result.App, state, result.Version)
	}
	return ui.delivered(result, result.Deliveries)
}

func printConfig(ui *console, api *connection, cmd *cobra.Command, args []string) error {
	config, err := api.client.Config(cmd.Context(), args[0])
	if err != nil {
		return asUnknownTarget(err, args[0])
	}
	var whole, value any = config, config.Data
	if len(args) == 2 {
		if config.Data[args[1]] == nil {
			return fmt.Errorf("the config of %s has no key %q%s",
				args[0], args[1], view.DidYouMean(args[1], slices.Sorted(maps.Keys(config.Data))))
		}
		whole = config.Data[args[1]]
		value = config.Data[args[1]]
	}
	return ui.show(whole, func() { ui.out.JSON(value) })
}
