//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// rootBox runs a root daemon whose apps' folder any user may write.
func rootBox(t *testing.T) *box {
	if os.Geteuid() != 0 {
		t.Skip("only root can run apps as other users")
	}
	b := nodeBox(t)
	b.env = append(b.env, "PATH="+bin+":/usr/local/bin:/usr/bin:/bin")
	b.must(os.Chmod(b.root, 0o755))
	b.must(os.Chmod(b.dir, 0o777))
	return b
}

func ownerOf(path string) uint32 {
	var stat syscall.Stat_t
	_ = syscall.Lstat(path, &stat)
	return stat.Uid
}

func TestAnAppRunsAsItsUser(t *testing.T) {
	t.Parallel()
	for _, language := range []string{"node", "go"} {
		t.Run(language, func(t *testing.T) {
			b := rootBox(t)
			port := b.serve(language, "-i", "2", "--user", "nobody", "--group", "4321", "--build", "id -u >built",
				"--output", "logs/out.txt", "--pid", "web.pid")
			b.has(procFile(b.pids()[0], "status"), "Uid:\t65534\t65534", "Gid:\t4321\t4321")
			b.same([]any{b.read("built"), ownerOf(b.dir + "/logs/out.txt"), ownerOf(b.dir + "/web-0.pid")},
				[]any{"65534\n", 65534, 65534})
			b.killDaemon()
			b.lossless(b.load(port, "gpm reload web"), 0)
		})
	}
}

func TestAnotherUsersAppHasItsChannelAndConfigAlone(t *testing.T) {
	b := rootBox(t)
	b.gpm("start",
		`echo "folder ${GPM_CONFIG%/*}"; until grep green "$GPM_CONFIG"; do sleep 0.05; done; exec sleep 600`,
		"-n", "web", "--user", "nobody", "--min-uptime", "1ms")
	b.gpm("config", "set", "web", "colour", "green")
	b.logged(`{"colour":"green"}`)
	folder := field(b.logs(), "folder")
	files, _ := filepath.Glob(folder + "/*.*")
	b.same(len(files), 2)
	for _, file := range files {
		info, _ := os.Stat(file)
		b.same([]any{info.Mode().Perm(), ownerOf(file)}, "[-rw------- 65534]")
	}
	b.gpm("kill")
	_, err := os.Stat(folder)
	b.same(os.IsNotExist(err), true)
}

func TestRootBindsAndWritesNothingThatTheUserCouldNot(t *testing.T) {
	b := rootBox(t)
	b.write("private/secret", "kept\n")
	b.must(os.Symlink("private/secret", b.dir+"/planted"))
	b.write("unix.js", fmt.Sprintf("require('net').createServer().listen('%s/private/app.sock')", b.dir))
	said := b.isolated(`trap 'gpm -s kill' EXIT; as="-s -i 1 --user nobody --no-autorestart --min-uptime 1h"
		if gpm start plain.js -n node $as --error planted --pid private/pid -- 80 2>&1; then echo bound; fi
		if gpm start "$(command -v goplain)" -n go $as -- 80 2>&1; then echo bound; fi
		if gpm start unix.js $as 2>&1; then echo bound; fi
		gpm start "$(command -v activated)" -n declared $as --listen 127.0.0.1:80 --min-uptime 100ms
		loadcheck -addr 127.0.0.1:80 -c 1 -d 100ms
		PORT=0 gpm start 'exec goplain $PORT' -n proxied $as --proxy 127.0.0.1:81
		loadcheck -addr 127.0.0.1:81 -c 1 -d 100ms`)
	b.lacks(said, "bound\n")
	b.has(said, "node: instance 0 exited", "go: instance 0 exited", "its user may not listen on 127.0.0.1:80",
		"app.sock: permission denied")
	left, _ := os.ReadDir(b.dir + "/private")
	b.same([]any{len(left), b.read("private/secret")}, []any{1, "kept\n"})
}

func TestOnlyRootMayNameAnotherUser(t *testing.T) {
	b := newBox(t)
	b.asOrdinaryUser()
	b.has(b.refused("start", "sleep 600", "--user", "root"), "only root")
}
