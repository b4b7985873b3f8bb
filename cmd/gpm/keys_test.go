//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const guest = 61003

var asGuest = []string{"--user", fmt.Sprint(guest)}

// certifyForRoot writes a certificate whose key only root may read.
func (b *box) certifyForRoot(serial int64) {
	b.certify(serial)
	b.must(os.Chmod(b.dir+"/site.key", 0o600))
}

// runAs runs a Node script as a user.
func (b *box) runAs(uid uint32, script string, args ...string) outcome {
	cmd := exec.Command(need(b.T, "node"), append([]string{"-e", script}, args...)...)
	cmd.Dir, cmd.Env = "/", b.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	return finish(cmd)
}

func channelOf(pid int) string {
	_, rest, _ := strings.Cut(procFile(pid, "environ"), "GPM_CHANNEL=")
	path, _, _ := strings.Cut(rest, "\x00")
	return path
}

// proxyIsClosedTo checks that web's proxy runs as a user, and that no other process of that user can look into it.
func (b *box) proxyIsClosedTo(uid uint32) {
	b.Helper()
	b.until("one proxy is left", func() bool { return len(b.describe("web").Proxies) == 1 })
	pid := b.describe("web").Proxies[0].PID
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))
	for _, thread := range threads {
		ids := strings.Repeat(fmt.Sprint("\t", uid), 4)
		status := procFile(pid, "task/"+filepath.Base(thread)+"/status")
		b.has(status, "Uid:"+ids, "Gid:"+ids, "CapPrm:\t0000000000000000")
	}
	b.has(b.runAs(uid, "fs.openSync(process.argv[1])", fmt.Sprintf("/proc/%d/mem", pid)).err, "EACCES")
	b.has(b.runAs(uid, "fs.readdirSync(process.argv[1])", fmt.Sprintf("/proc/%d/fd", pid)).err, "EACCES")
	b.has(b.runAs(uid, "net.connect(process.argv[1]).end()", channelOf(pid)).err, "EACCES")
}

// plant puts a link of the guest's in the place of a file.
func (b *box) plant(name, target string) {
	b.Helper()
	path := filepath.Join(b.dir, name)
	b.must(os.RemoveAll(path))
	b.must(os.Symlink(target, path))
	b.must(os.Lchown(path, guest, guest))
}

func TestTheProxyIsClosedToItsUser(t *testing.T) {
	b := rootBox(t)
	port := freePort()
	b.certifyForRoot(1)
	b.startProxied("web", port, slices.Concat(ownCertificate, asGuest)...)
	b.proxyIsClosedTo(guest)

	b.killDaemon()
	b.certifyForRoot(2)
	b.gpm("reload", "web")
	b.same(b.certificateOf(port, "localhost").SerialNumber, 2)
	b.proxyIsClosedTo(guest)

	b.startProxied("other", port, "--user", "nobody", "--hosts", "other.example")
	b.proxyIsClosedTo(65534)
	b.same(b.certificateOf(port, "localhost").SerialNumber, 2)
}

func TestAnUpdateSendsNoKeyToAProxyThatItsUserCanReach(t *testing.T) {
	withEachRelease(t, func(t *testing.T, old *released) {
		b := rootBox(t)
		if !strings.Contains(b.succeeds(old.binary, "start", "--help"), "--tls-cert") {
			t.Skip("this release has no TLS")
		}
		port := freePort()
		b.certifyForRoot(1)
		binary := filepath.Join(b.root, "gpm") // The user must be able to run it.
		b.succeeds(need(t, "install"), "-m", "755", old.binary, binary)
		b.succeeds(binary, slices.Concat([]string{"start", "proxied.js", "-n", "web", "--min-uptime", "100ms",
			"--proxy", "127.0.0.1:" + port}, ownCertificate, asGuest)...)
		exposed := channelOf(b.describe("web").Proxies[0].PID)
		client, _ := b.secure(port, "localhost") // It keeps the old proxy from ending.
		b.gpm("update")

		if strings.HasPrefix(exposed, "/run/gpm/") {
			heard := b.runAs(guest, `const socket = net.connect(process.argv[1]);
				socket.write('{"type":"gpm:attached","proxy":{"UID":61003}}\n');
				socket.on('data', data => {
					console.log(String(data));
					if (data.includes('gpm:drain')) process.exit();
				})`,
				exposed)
			b.has(heard.out, "gpm:routes")
			b.lacks(heard.out, "PRIVATE KEY")
		}
		client.Close()
		b.proxyIsClosedTo(guest)
		b.same(b.certificateOf(port, "localhost").SerialNumber, 1)
	})
}

func TestRootReadsNoFileThatAUserHasChosen(t *testing.T) {
	b := rootBox(t)
	b.certifyForRoot(1)
	start := slices.Concat([]string{"start", "proxied.js", "--proxy", "127.0.0.1:" + freePort()}, asGuest)
	b.plant("planted", "site.key")
	b.has(b.refused(append(start, "--pause-page", "planted")...), "pause_page", "may not read it")
	b.has(b.refused(append(start, "--tls-cert", "site.pem", "--tls-key", "planted")...), "owns the link")
}

func TestRootChangesNoModeThroughASocketsPath(t *testing.T) {
	b := rootBox(t)
	b.certifyForRoot(1)
	b.gpm(append([]string{"start", "sleep 600", "-n", "web", "--listen", "unix:" + b.dir + "/app.sock",
		"--min-uptime", "1ms", "--no-accept-check"}, asGuest...)...)
	b.plant("app.sock", "site.key")
	b.must(syscall.Kill(b.pids()[0], syscall.SIGKILL))
	b.logged("is no longer a socket")
	info, err := os.Stat(b.dir + "/site.key")
	b.must(err)
	b.same(info.Mode().Perm(), os.FileMode(0o600))
}

func TestASiteServesNoneOfItsOwnSecrets(t *testing.T) {
	b := newBox(t)
	port := freePort()
	b.certify(1)
	b.write("app/secrets.env", "TOKEN=secret")
	b.write("site.toml", fmt.Sprintf(`[[apps]]
		name = "site"
		script = "serve"
		env = { PM2_SERVE_PATH = "..", PM2_SERVE_FTP = "true" }
		env_file = ["app/secrets.env"]
		proxy = "127.0.0.1:%s"
		tls_cert = "site.pem"
		tls_key = "site.key"`, port))
	b.must(os.Symlink("site.key", b.dir+"/alias"))
	b.gpm("start", "site.toml")
	visit := func(path string) string {
		return b.visit(port, "localhost", path, "X-Forwarded-Proto: https")
	}
	for _, path := range []string{"app/site.key", "app/alias", "app/site.toml", "app/app/secrets.env", "home/gpm.log"} {
		b.has(visit("/"+path), "404 Not Found")
	}
	b.has(visit("/app/proxied.js"), "200 ")
	b.lacks(visit("/app/"), "site.key")
}

func TestAFormerUserGetsNoLaterConfig(t *testing.T) {
	b := rootBox(t)
	b.gpm(append([]string{"start", `echo "file $GPM_CONFIG"; exec sleep 600`, "-n", "web", "--min-uptime", "1ms"},
		asGuest...)...)
	b.logged("file /run")
	former := field(b.logs(), "file ")
	b.gpm("restart", "web", "--user", "nobody")
	b.gpm("config", "set", "web", "token", "new")
	_, err := os.Stat(former)
	b.same(os.IsNotExist(err), true)
}
