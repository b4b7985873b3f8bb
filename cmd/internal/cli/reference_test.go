package cli

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"gpm/ipc"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/reference.md")

func TestReferenceMatchesTheCode(t *testing.T) {
	row := func(cells ...string) string {
		for i := range cells {
			cells[i] = strings.ReplaceAll(cells[i], "|", `\|`)
		}
		return "| " + strings.Join(cells, " | ") + " |\n"
	}
	tables := map[string]string{
		"verbs": row("Verb", "Also", "Does") + "|---|---|---|\n",
		"keys":  row("Key", "Also", "Default", "Meaning") + "|---|---|---|---|\n",
	}
	root := Root()
	root.InitDefaultCompletionCmd()
	for _, verb := range root.Commands() {
		if !verb.Hidden {
			tables["verbs"] += row("`"+verb.Use+"`", strings.Join(verb.Aliases, ", "), verb.Short)
		}
	}
	for _, key := range ipc.Keys() {
		also := strings.Join(key.Aliases, ", ")
		if key.Short != "" {
			also = strings.TrimPrefix(also+", -"+key.Short, ", ")
		}
		tables["keys"] += row("`"+key.Name+"`", also, key.Default, key.Help)
	}

	const path = "../../../docs/reference.md"
	written, err := os.ReadFile(path)
	wanted := string(written)
	for name, table := range tables {
		wanted = regexp.MustCompile(`(?s)<!-- `+name+` -->.*?<!-- end -->`).ReplaceAllLiteralString(wanted,
			fmt.Sprintf("<!-- %s -->\n%s<!-- end -->", name, table))
	}
	if *update && err == nil {
		err = os.WriteFile(path, []byte(wanted), 0o644)
	} else if wanted != string(written) || !strings.Contains(wanted, tables["keys"]) {
		t.Error("docs/reference.md is out of date; run go test ./cmd/internal/cli -run Reference -update")
	}
	if err != nil {
		t.Fatal(err)
	}
}
