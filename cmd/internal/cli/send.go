package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"gpm/ipc"
	"gpm/ipc/textfile"
)

func sendVerb(ui *console, api *connection) *cobra.Command {
	return messageVerb(ui, api, new(ipc.Message), (*ipc.Client).Send, &cobra.Command{
		Use: "send TARGET JSON", Short: "Deliver a value to instances; - reads it from standard input",
	})
}

func callVerb(ui *console, api *connection) *cobra.Command {
	message := new(ipc.Message)
	cmd := messageVerb(ui, api, message, (*ipc.Client).Call, &cobra.Command{
		Use:   "call TARGET JSON",
		Short: "Ask instances, and print the reply of each",
	})
	cmd.Flags().TextVar(&message.Timeout, "timeout", ipc.DefaultCallTimeout, "wait this `duration` for the replies")
	return cmd
}

// deliverer is Send or Call.
type deliverer func(*ipc.Client, context.Context, ipc.Message) ([]ipc.Delivery, error)

func messageVerb(
	ui *console, api *connection, message *ipc.Message, deliver deliverer, cmd *cobra.Command,
) *cobra.Command {
	cmd.Args = takes(2, 2)
	cmd.ValidArgsFunction = api.completeApps
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		message.Data = json.RawMessage(args[1])
		if args[1] == "-" {
			if message.Data, err = io.ReadAll(io.LimitReader(textfile.Decode(os.Stdin), 2*ipc.MaxMessage)); err != nil {
				return err
			}
			if len(message.Data) == 2*ipc.MaxMessage {
				return fmt.Errorf("a message is at most %s; keep large data in a file, and pass its path",
					ipc.Size(ipc.MaxMessage))
			}
		}
		if err := json.Unmarshal(message.Data, new(json.RawMessage)); err != nil {
			return fmt.Errorf(`the message is not JSON: %w; in a shell, write it as '{"a": 1}' or '"text"'`, err)
		}
		if message.Targets, err = api.targets(cmd.Context(), args[:1]); err != nil {
			return err
		}
		deliveries, err := deliver(api.client, cmd.Context(), *message)
		if err != nil {
			return asUnknownTarget(err, message.Targets...)
		}
		return ui.delivered(deliveries, deliveries)
	}
	return cmd
}
