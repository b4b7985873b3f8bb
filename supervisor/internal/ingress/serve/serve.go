// Package serve is the file server of `gpm serve`. It is an instance like any other behind an app's proxy,
// which owns the public port and drains it.
package serve

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"
)

// Arg is the first argument with which the keeper runs this program as a file server; it must then call Run.
const Arg = "__serve"

// Run takes the real path of a folder, and returns only if it fails.
// The other settings come in environment variables, which ps does not show.
func Run(args []string) error {
	port := os.Getenv("PORT")
	if len(args) != 1 || port == "" {
		return errors.New("only the keeper runs the file server; use `gpm serve`")
	}
	s, err := newSite(args[0], os.Getenv)
	if err != nil {
		return err
	}
	s.private = privateIn(s.folder, os.Getenv(PrivateVar))
	root, err := os.OpenRoot(s.folder)
	if err != nil {
		return fmt.Errorf("%w; the folder must exist, and the app's user must be allowed to read it", err)
	}
	root.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	if err != nil {
		return err
	}
	fmt.Println("serving", s.folder)
	// The server has no idle timeout, which would race with the proxy's next request.
	return (&http.Server{Handler: s, ReadHeaderTimeout: time.Minute}).Serve(listener)
}
