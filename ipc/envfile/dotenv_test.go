package envfile

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpm/ipc"
)

// readByDotenv has the real package read each file. Without it the test skips, except in CI.
func readByDotenv(t *testing.T, files [][]byte) (parsed []ipc.Env) {
	module, _ := filepath.Abs("../../scripts/node/node_modules/dotenv")
	_, missing := os.Stat(module)
	if missing == nil {
		_, missing = exec.LookPath("node")
	}
	if missing != nil && os.Getenv("CI") == "" {
		t.Skip(missing)
	}
	input, _ := json.Marshal(files)
	node := exec.Command("node", "-e", `
		const { parse } = require(process.argv[1]);
		const files = JSON.parse(require('fs').readFileSync(0));
		console.log(JSON.stringify(files.map((file) => parse(Buffer.from(file, 'base64')))));`, module)
	node.Stdin, node.Stderr = bytes.NewReader(input), os.Stderr
	output, err := node.Output()
	if err == nil {
		err = json.Unmarshal(output, &parsed)
	}
	if err != nil || len(parsed) != len(files) {
		t.Fatalf("dotenv read %d files: %v", len(parsed), err)
	}
	return parsed
}

// randomFile has the variable Vn, if any, on line n.
func randomFile(random *rand.Rand) []byte {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	ending := pick("\n", "\n", "\r\n", "\r")
	var text strings.Builder
	for line := range 1 + random.IntN(5) {
		if random.IntN(5) > 0 {
			text.WriteString(pick("", "", "", " ", "export ", "export\t", "# ", "\uFEFF"))
			text.WriteString("V" + string(rune('1'+line)))
			text.WriteString(pick("=", "=", "=", "=", " = ", ": ", ":", " :", ""))
		}
		quote := pick("", "", `"`, "'", "`")
		text.WriteString(quote)
		for range random.IntN(5) {
			text.WriteString(pick("%", "%", "é", " ", " ", "\t", `"`, "'", "`", `\`, `\n`, `\r`, `\"`, "#", " #", "=",
				": ", "$", "\u00a0", "\u0085", "\v", pick("%", "%", "\xe9", "\x00")))
		}
		text.WriteString(pick(quote, quote, quote, "") + pick("", "", "", " ", " # %") + ending)
	}
	return []byte(strings.TrimSuffix(text.String(), pick(ending, "")))
}

func TestEachValueIsDotenvsOrItsLineIsNamed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	files := make([][]byte, 20000)
	for i := range files {
		files[i] = randomFile(random)
	}
	values, differences := 0, 0
	for i, want := range readByDotenv(t, files) {
		env, found := parse(string(files[i]))
		named := slices.Concat(slices.Collect(maps.Values(found))...)
		for name := range env.With(want) {
			got, isOurs := env[name]
			wanted, isTheirs := want[name]
			values++
			if got == wanted && isOurs == isTheirs {
				continue
			}
			differences++
			if !slices.Contains(named, int(name[1]-'0')) {
				t.Fatalf("%q: gpm reads %q and dotenv %q, with the warning %q", files[i], env, want, found.warning(""))
			}
		}
	}
	if differences == 0 || differences > values/4 {
		t.Errorf("%d of %d values differ from dotenv's", differences, values)
	}
}
