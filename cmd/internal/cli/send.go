package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/ecosystem"
	"gpm/ipc"
)

func (c *cli) send() *cobra.Command {
	return c.messaging(new(ipc.Message), (*ipc.Client).Send, &cobra.Command{
		Use: "send TARGET JSON", Short: "Deliver a value to instances; - reads it from standard input",
	})
}

func (c *cli) call() *cobra.Command {
	message := new(ipc.Message)
	cmd := c.messaging(message, (*ipc.Client).Call, &cobra.Command{
		Use:   "call TARGET JSON",
		Short: "Ask instances, and print the reply of each",
	})
	cmd.Flags().TextVar(&message.Timeout, "timeout", ipc.DefaultCallTimeout, "wait this `duration` for the replies")
	return cmd
}

// deliverer is Send or Call.
type deliverer func(*ipc.Client, context.Context, ipc.Message) ([]ipc.Delivery, error)

func (c *cli) messaging(message *ipc.Message, deliver deliverer, cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = takes(2, 2), c.completeApps
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if message.Data = json.RawMessage(args[1]); args[1] == "-" {
			if message.Data, err = io.ReadAll(io.LimitReader(ecosystem.Text(os.Stdin), 2*ipc.MaxMessage)); err != nil {
				return err
			} else if len(message.Data) == 2*ipc.MaxMessage {
				return fmt.Errorf("a message is at most %s; keep large data in a file, and pass its path",
					ipc.Size(ipc.MaxMessage))
			}
		}
		if err := json.Unmarshal(message.Data, new(json.RawMessage)); err != nil {
			return fmt.Errorf(`the message is not JSON: %w; in a shell, write it as '{"a": 1}' or '"text"'`, err)
		}
		if message.Targets, err = c.targets(cmd.Context(), args[:1]); err != nil {
			return err
		}
		deliveries, err := deliver(c.client, cmd.Context(), *message)
		if err != nil {
			return noApp(err, message.Targets...)
		}
		return c.delivered(deliveries, deliveries)
	}
	return cmd
}

// delivered reports on each instance, and fails if one was not reached.
func (c *cli) delivered(report any, deliveries []ipc.Delivery) error {
	err := c.show(report, func() {
		for _, d := range deliveries {
			if d.Error == nil && (!c.silent || d.Data != nil) {
				c.out.Delivery(d)
			}
		}
	})
	for _, d := range deliveries {
		if d.Error != nil {
			c.errs.Delivery(d)
			err = errReported
		}
	}
	return err
}
