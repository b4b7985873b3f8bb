package ecosystem

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"gpm/ipc"
	"gpm/ipc/launch"
)

//go:embed evaluate.cjs
var evaluator string

// An app may copy all of process.env, so the result can be much larger than the file.
const largestResult = 16 * largestFile

// On a saturated machine, node can take 10 s only to start.
var longestEvaluation = 30 * time.Second

// evaluate runs a JavaScript file in the user's node.
func evaluate(path, folder string) (document, error) {
	text, err := runEvaluator(path, folder)
	if err != nil {
		return document{}, err
	}
	parsed, err := parseJSON(text)
	if fault, malformed := errors.AsType[syntaxError](err); malformed {
		return document{}, fault.error // The line number would be that of node's answer.
	}
	answer, _ := parsed.root.(map[string]any)
	if message, failed := answer["error"].(string); failed {
		line, _ := strconv.Atoi(fmt.Sprint(answer["line"])) // 0 if it is not known
		return document{}, syntaxError{line, errors.New(message)}
	}
	var exported ipc.Spec
	err = exported.Apply(ipc.Settings{"env": answer["exported"]})
	return document{root: answer["config"], exported: exported.Env}, err
}

// runEvaluator runs node on the file. The answer comes on descriptor 3, so the file is free to print.
func runEvaluator(path, folder string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), longestEvaluation)
	defer cancel()
	answers, theirs, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer answers.Close()
	args := []string{"-e", evaluator, "--", path, strings.Join(variablesNotUTF8(), "=")}
	node := exec.CommandContext(ctx, "node", slices.Concat(args, os.Args)...)
	node.Dir = folder
	node.Stdout = os.Stderr
	node.Stderr = os.Stderr
	node.ExtraFiles = []*os.File{theirs}
	// If an app runs this command, the file must not see the variables that gpm gave to that app.
	// The channel variables go too, as descriptor 3 carries the answer here.
	own := launch.WithoutGiven(launch.Shell())
	node.Env = slices.DeleteFunc(node.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		_, isOwn := own[name]
		return !isOwn && name != "PWD" || name == "NODE_CHANNEL_FD" || name == "GPM_CHANNEL"
	})
	err = node.Start()
	theirs.Close()
	if errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("it is JavaScript, and there is no node on PATH to evaluate it; " +
			"install Node, or write the file as TOML, YAML or JSON")
	}
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { answers.Close() })
	// The read fails only at the time limit, which is checked below.
	answer, _ := io.ReadAll(io.LimitReader(answers, largestResult+1))
	if len(answer) > largestResult {
		cancel()
	}
	_ = node.Wait() // The answer tells more than the exit code.
	switch {
	case len(answer) > largestResult:
		return "", fmt.Errorf("what it exports is over %s; split it into several files", ipc.Size(largestResult))
	case ctx.Err() != nil:
		return "", fmt.Errorf("it has not finished after %s; it should only export its apps, and wait for nothing",
			longestEvaluation)
	case len(answer) == 0:
		return "", fmt.Errorf("node ended (%s) before the file had exported its apps; "+
			"look for process.exit, or a promise that never settles",
			node.ProcessState)
	}
	return string(answer), nil
}

// variablesNotUTF8 names the variables whose values are not UTF-8. Node garbles such values when it reads them.
func variablesNotUTF8() (names []string) {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); !utf8.ValidString(value) {
			names = append(names, name)
		}
	}
	return names
}
