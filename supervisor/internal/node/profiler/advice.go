package profiler

import (
	"fmt"
	"strconv"
	"strings"
)

// tools lists profilers by the start of a program's name. The last entry is for any other program.
var tools = []struct{ program, cpu, heap string }{
	{"python", "`py-spy record --pid PID`", "`memray attach PID`"},
	{"java", "`jcmd PID JFR.start duration=10s filename=app.jfr`", "`jcmd PID GC.heap_dump app.hprof`"},
	{"ruby", "`rbspy record --pid PID`", "ObjectSpace.dump_all in the app"},
	{"php", "`phpspy -p PID`", "the extension memprof"},
	{"dotnet", "`dotnet-trace collect -p PID`", "`dotnet-gcdump collect -p PID`"},
	{"bun", "bun's option --cpu-prof or --inspect", "bun's option --inspect, and its debugger"},
	{"deno", "deno's option --inspect, and DevTools", "deno's option --inspect, and DevTools"},
	{"", "`perf record -g -p PID`, or for Go net/http/pprof", "`heaptrack -p PID`, or for Go net/http/pprof"},
}

// NotNode returns an error that names the tool to use for a process of another runtime.
func NotNode(program string, pid int, heap bool) error {
	n := 0
	for !strings.HasPrefix(program, tools[n].program) {
		n++
	}
	tool := tools[n].cpu
	if heap {
		tool = tools[n].heap
	}
	return fmt.Errorf("gpm profiles only Node, and pid %d runs %s; use %s",
		pid, program, strings.ReplaceAll(tool, "PID", strconv.Itoa(pid)))
}
