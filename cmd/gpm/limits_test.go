//go:build linux

package main

import (
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// What needs a delegated cgroup is tried on a booted machine, by scripts/vm.d/limits.sh.

func niceOfThreads(pid int) map[string]bool {
	values := map[string]bool{}
	files, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/task/*/stat")
	for _, file := range files {
		if stat, err := os.ReadFile(file); err == nil {
			values[strings.Fields(string(stat))[18]] = true
		}
	}
	return values
}

func oomScore(pid int) int {
	score, _ := strconv.Atoi(strings.TrimSpace(procFile(pid, "oom_score_adj")))
	return score
}

func TestLimitsThatNeedNoCgroup(t *testing.T) {
	b := newBox(t)
	b.asOrdinaryUser()
	b.env = append(b.env, "_kept=as it is")
	port := b.serve("go", "-i", "1", "--nice", "19", "--max-open-files", "200")
	b.lossless(b.load(port, "gpm reload web"), 0)
	pid := b.pids()[0]
	b.same(niceOfThreads(pid), "map[19:true]")
	b.has(strings.Join(strings.Fields(procFile(pid, "limits")), " "), "Max open files 200 200")
	b.has(procFile(pid, "environ"), "\x00_kept=as it is\x00", "\x00HOME="+b.root+"\x00")
	b.has(b.gpm("describe", "web"), "nice 19, max_open_files 200")

	b.start("sleep 600", "-n", "plain", "--min-uptime", "1ms")
	own := oomScore(os.Getpid())
	raised := min(own+200, 1000)
	keeper, _ := strconv.Atoi(strings.Fields(procFile(pid, "stat"))[3])
	b.same([]int{oomScore(keeper), oomScore(pid), oomScore(b.pids("plain")[0])}, []int{own, raised, raised})

	b.has(b.refused("reload", "web", "--nice", "-20"), "nice: ", "LimitNICE=-20")
	b.has(b.refused("reload", "web", "--max-open-files", "2000000000"), "max_open_files: ", "ulimit -Hn")
	b.write("both.json", `{"name": "both", "script": "sleep", "max_memory": "100M", "max_memory_restart": "100M"}`)
	b.has(b.succeeds("/bin/sh", "-c", "gpm check both.json 2>&1"), "set it higher")
	b.same(b.pids("web"), []int{pid})

	b.gpm("reload", "web", "--max-open-files", "900")
	b.gpm("kill")
	b.has(b.succeeds("/bin/sh", "-c", "ulimit -n 800 && gpm resurrect"), "it runs without its max_open_files")
	b.has(b.get(port, "/"), "v1")
}

func TestAnInstanceThatRunsShortOfDescriptorsIsSaid(t *testing.T) {
	b, port, late := nodeBox(t), freePort(), freePort()
	b.write("web.js", `const http = require('http');
http.createServer().listen(`+port+`);
process.on('SIGUSR2', () => http.createServer((_, response) => response.end('late')).listen(`+late+`));`)
	b.startWeb("-i", "1", "--max-open-files", "64")
	const said = "near its limit of 64 open files"
	b.lacks(b.gpm("describe", "web"), said)
	var clients []net.Conn
	for range 64 {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		b.must(err)
		clients = append(clients, conn)
	}
	b.logged(said)

	for _, conn := range clients {
		conn.Close()
	}
	b.until("the clients have gone", func() bool { return b.describe("web").Instances[0].Connections.Open == 0 })
	b.gpm("sendSignal", "SIGUSR2", "web") // A further port has gpm take stock of its caveats again.
	b.listening(2)
	b.same(b.get(late, "/"), "late")
	b.has(b.gpm("describe", "web"), said)
}

func TestAnotherUsersInstanceThatRunsShortOfDescriptorsIsSaid(t *testing.T) {
	b := rootBox(t)
	b.write("hoard.bash", "for n in {3..60}; do eval \"exec $n</dev/null\"; done; exec sleep 600")
	b.start("hoard.bash", "--interpreter", need(t, "bash"), "--user", "nobody", "--max-open-files", "64",
		"--min-uptime", "1ms")
	b.logged("near its limit of 64 open files")
}

func TestRootGivesAnotherUserLimitsThatItCouldNotTake(t *testing.T) {
	b := rootBox(t)
	o := b.try("start", "id -G; pwd; exec sleep 600", "-n", "web", "--user", "nobody", "--group", "4321",
		"--nice", "-3", "--min-uptime", "1ms")
	if strings.Contains(o.err, "LimitNICE") {
		t.Skip("this root lacks CAP_SYS_NICE")
	}
	b.logged(b.dir + "\n")
	b.has(b.logs(), "| 4321 65534\n")
	b.has(procFile(b.pids()[0], "status"),
		"Uid:\t65534\t65534\t65534", "Gid:\t4321\t4321\t4321", "CapEff:\t00000000000000")
	b.same(niceOfThreads(b.pids()[0]), "map[-3:true]")
}

func TestALimitThatIsNotEnforcedIsSaid(t *testing.T) {
	b := newBox(t)
	b.asOrdinaryUser()
	before := b.doctor()["limits"]
	b.same(before.OK, true)
	if !strings.Contains(before.Summary, "max_memory and max_cpu are not enforced") {
		t.Skip("the tests run in a delegated cgroup")
	}
	const said = "max_memory is not enforced, as "
	b.has(b.start("sleep 600", "-n", "web", "--max-memory", "64M", "--min-uptime", "1ms"), said)
	b.has(b.gpm("reload", "web"), said)
	b.has(b.gpm("describe", "web"), said, "max_memory 64M")
	b.has(b.doctor()["limits"].Summary, "web: "+said)
	b.start("sleep 600", "-n", "worker", "--max-cpu", "1", "--min-uptime", "1ms")
	b.has(b.doctor()["limits"].Summary, "web: "+said, "worker: max_cpu is not enforced")
	b.gpm("kill")
	b.has(b.gpm("resurrect"), said)
	b.lacks(b.gpm("reload", "web", "--max-memory", "0"), said)
}
