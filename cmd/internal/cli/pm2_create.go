package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"gpm/cmd/internal/ecosystem"
	"gpm/cmd/internal/scaffold"
	"gpm/ipc"
	"gpm/ipc/shell"
)

const sampleServer = `// Edit this file and run "gpm reload": no request is lost.
const http = require('node:http');

const server = http.createServer((request, response) => response.end('hello from pid ' + process.pid + '\n'));
server.listen(process.env.PORT ?? 3000, '127.0.0.1');
`

func createVerb(ui *console) *cobra.Command {
	return &cobra.Command{
		Use: "create [FOLDER]", Short: "Write a sample server and its ecosystem.toml into a folder", Args: takes(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			folder, err := filepath.Abs(append(args, "sample-server")[0])
			if err != nil {
				return err
			}
			spec := ipc.DefaultSpec()
			if err := spec.Apply(ipc.Settings{"name": "sample", "script": "server.cjs", "instances": "2"}); err != nil {
				return err
			}
			table, err := scaffold.Table(spec)
			if err != nil {
				return err
			}
			if err := os.MkdirAll(folder, 0o755); err != nil {
				return fmt.Errorf("%w; name a folder that you can write to", err)
			}
			err = scaffold.Create(
				scaffold.File{Path: filepath.Join(folder, spec.Script), Text: sampleServer, Mode: 0o644},
				scaffold.File{Path: filepath.Join(folder, ecosystem.DefaultName), Text: initHead + table, Mode: 0o644})
			if err != nil {
				return err
			}
			return ui.show(object{"folder": folder}, func() {
				ui.out.Line("wrote a server for port 3000; run `cd " + shell.Quote(folder) + " && gpm start`")
			})
		},
	}
}
