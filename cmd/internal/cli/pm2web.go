package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"
)

// serveList is pm2-runtime's --web. It asks for no password, so it tells no variable and no argument.
func (c *cli) serveList(port string) (io.Closer, error) {
	address := net.JoinHostPort(os.Getenv("PM2_API_IPADDR"), cmp.Or(os.Getenv("PM2_WEB_PORT"), port))
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--web: %w; give it a free port", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		apps, err := c.apps(r.Context())
		if err != nil || len(apps) == 0 {
			http.Error(w, "no app is listed", http.StatusServiceUnavailable)
			return
		}
		processes := []object{}
		for _, p := range c.processesOf(apps) {
			settings := object{}
			for _, name := range publicSettings {
				settings[name] = p.Settings[name]
			}
			processes = append(processes, object{
				"name": p.Name, "pm_id": p.ID, "pid": p.PID, "pm2_env": settings,
				"monit": object{"memory": p.Memory, "cpu": p.CPU},
			})
		}
		host := describeMachine()
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(object{ // The client may have gone.
			"system_info": object{"hostname": host.Name, "uptime": host.Uptime},
			"monit":       object{"loadavg": host.Load, "total_mem": host.Memory, "free_mem": host.Available},
			"processes":   processes,
		})
	})
	server := &http.Server{Handler: routes, ReadTimeout: time.Minute, WriteTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // It ends with Close.
	return server, nil
}

var publicSettings = []string{
	"name", "pm_id", "namespace", "status", "exec_mode", "instances", "version", "node_version",
	"created_at", "pm_uptime", "restart_time", "unstable_restarts", "exit_code", "axm_monitor",
}
