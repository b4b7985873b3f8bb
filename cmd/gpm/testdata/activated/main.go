// Activated serves on the sockets that it is started with, and answers with each one's name.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/activation"
	"github.com/coreos/go-systemd/v22/daemon"
)

func main() {
	named, err := activation.ListenersWithNames()
	if err != nil || len(named) == 0 {
		log.Fatal("no sockets ", err)
	}
	for name, listeners := range named {
		for _, listener := range listeners {
			go func() {
				log.Fatal(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					fmt.Fprintln(w, name, os.Getpid())
				})))
			}()
		}
	}
	for _, err := os.Stat("hold"); err == nil; _, err = os.Stat("hold") {
		time.Sleep(10 * time.Millisecond)
	}
	if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
		log.Fatal(err)
	}
	select {}
}
