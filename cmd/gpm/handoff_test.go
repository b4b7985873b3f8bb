//go:build linux

package main

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// withoutPidfdGetfd runs its arguments under a filter like Docker's, which refuses that call.
const withoutPidfdGetfd = `import ctypes, os, struct, sys
code = b"".join(struct.pack("HBBI", *line) for line in
	[(0x20, 0, 0, 0), (0x15, 0, 1, 438), (6, 0, 0, 0x50001), (6, 0, 0, 0x7fff0000)])
kept = ctypes.create_string_buffer(code)
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0 and prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(kept)), 0, 0) == 0
os.execv(sys.argv[1], sys.argv[1:])`

const pollsBeforeBind = `import select, socket, sys
poller, sockets = select.epoll(), {}
for _ in range(2):
    s = socket.socket()
    s.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    s.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    poller.register(s, select.EPOLLIN)
    s.bind(("127.0.0.1", int(sys.argv[1]))); s.listen(512)
    assert s.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
    sockets[s.fileno()] = s
while True:
    for fd, events in poller.poll():
        c, _ = sockets[fd].accept()
        if c.recv(999): c.sendall(b"HTTP/1.0 200 OK\r\n\r\nok")
        c.close()`

const probesItsPort = `import socket, sys
if socket.socket().connect_ex(("127.0.0.1", int(sys.argv[1]))) == 0: sys.exit("the port is in use")
import plain`

func TestProgramsThatCouldNoticeHandoff(t *testing.T) {
	t.Parallel()
	for name, program := range map[string]string{
		"polls before bind": pollsBeforeBind,
		"probes its port":   probesItsPort,
		"skips listen": strings.Replace(pollsBeforeBind, "s.listen(512)",
			"s.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN) or s.listen()", 1),
	} {
		for _, host := range []string{"root", "user", "container"} {
			t.Run(name+"/"+host, func(t *testing.T) {
				python := need(t, "python3")
				b, port := newBox(t), freePort()
				b.write("web.py", program)
				switch host {
				case "user":
					b.withoutRace()
					b.asOrdinaryUser()
				case "container":
					b.withoutRace()
					b.same(finish(b.command(python, "-c", withoutPidfdGetfd, bin+"/"+lean, "resurrect")).code, 0)
				}
				b.gpm("start", "web.py", "-i", "2", "--port", port, "--min-uptime", "100ms", "--", port)
				b.lossless(b.load(port, "gpm reload web", "-method", "GET", "-pause", "20ms"), 0)
			})
		}
	}
}

func TestARescueNeedsFewDescriptors(t *testing.T) {
	b, port := newBox(t), freePort()
	start := b.command(need(t, "prlimit"), "--nofile=512:512", bin+"/gpm", "start", bin+"/goplain", "-i", "1",
		"--port", port, "--", port)
	b.same(finish(start).code, 0)
	pid := b.pids()[0]
	b.must(syscall.Kill(pid, syscall.SIGSTOP))
	b.until("each thread has stopped", func() bool { return b.stopped(pid) })
	var queued []net.Conn
	for range 400 {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		b.must(err)
		b.Cleanup(func() { conn.Close() })
		fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: test\r\n\r\n")
		queued = append(queued, conn)
	}
	b.must(syscall.Kill(pid, syscall.SIGKILL))
	for _, conn := range queued {
		b.must(conn.SetDeadline(time.Now().Add(patience)))
		b.has(b.line(conn), "200 OK")
	}
}

func (b *box) stopped(pid int) bool {
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	b.must(err)
	return !slices.ContainsFunc(threads, func(thread os.DirEntry) bool {
		return !strings.Contains(procFile(pid, "task/"+thread.Name()+"/status"), "(stopped)")
	})
}
