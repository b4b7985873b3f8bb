package daemon

import (
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"gpm/daemon/internal/api"
	"gpm/daemon/internal/caller"
	"gpm/daemon/internal/pm2"
	"gpm/ipc"
	"gpm/logs"
	"gpm/supervisor"
	"gpm/supervisor/slim"
)

// shutdownGrace is how long answers under way may take once the daemon is to exit.
const shutdownGrace = time.Second

// fewestThreads keeps a small machine's cores busy: a goroutine that waits for the disk holds its thread's turn.
const fewestThreads = 4

func runDaemon([]string) error {
	const link, control = 3, 4
	socket := os.NewFile(control, "control")
	listener, err := net.FileListener(socket)
	if socket.Close(); err != nil {
		return errors.New("only the keeper starts the daemon")
	}
	home, err := ipc.Home()
	if err != nil {
		return err
	}
	own := logToHome()
	// A shutdown signals every process at once, and it is the keeper's to act on.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	if runtime.GOMAXPROCS(0) < fewestThreads {
		runtime.GOMAXPROCS(fewestThreads)
	}
	working := slim.WhenQuiet(busyGC, quietGC)
	store := logs.NewStore(home, ipc.FileStem)
	apps, err := supervisor.Adopt(supervisor.Options{
		Home:      home,
		Link:      link,
		Logs:      store,
		Ephemeral: os.Getenv(ephemeralVariable) != "",
	})
	if err != nil {
		return err
	}
	log.Printf("daemon: version %s runs as pid %d", Version, os.Getpid())

	reopen := make(chan os.Signal, 1)
	signal.Notify(reopen, syscall.SIGUSR2)
	go func() {
		for range reopen {
			if err := store.Reopen(); err != nil {
				log.Printf("daemon: %v", err)
			}
		}
	}()

	if err := pm2.Serve(apps, store); err != nil {
		log.Printf("daemon: %v", err)
	}
	routes := api.New(api.Options{
		Version:     Version,
		Home:        home,
		Apps:        apps,
		Logs:        store,
		OwnLog:      own,
		CheckBinary: probe,
	})
	server := &http.Server{
		Handler:           noting(working, routes),
		BaseContext:       func(net.Listener) context.Context { return apps.Ended },
		IdleTimeout:       time.Minute,
		ReadHeaderTimeout: time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(caller.Identify(listener)) }()
	select {
	case err := <-failed:
		return err
	case <-apps.Ended.Done():
	}
	ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	_ = server.Shutdown(ctx) // Whoever has not read by then is cut off.
	if cause := context.Cause(apps.Ended); errors.Is(cause, supervisor.ErrUpdate) {
		apps.Suspend()
		store.Suspend()
	} else if !errors.Is(cause, supervisor.ErrShutDown) {
		return cause
	}
	return nil
}
