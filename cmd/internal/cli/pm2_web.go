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

// serveList serves the process list for pm2-runtime's --web.
// There is no password, so it leaves out variables and arguments.
func serveList(api *connection, port string) (io.Closer, error) {
	address := net.JoinHostPort(os.Getenv("PM2_API_IPADDR"), cmp.Or(os.Getenv("PM2_WEB_PORT"), port))
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--web: %w; give it a free port", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		apps, err := api.apps(r.Context())
		if err != nil || len(apps) == 0 {
			http.Error(w, "no app is listed", http.StatusServiceUnavailable)
			return
		}
		processes := []object{}
		for _, p := range processesOf(api, apps) {
			settings := object{}
			for _, name := range publicSettings {
				settings[name] = p.Settings[name]
			}
			processes = append(processes, object{
				"name": p.Name, "pm_id": p.ID, "pid": p.PID, "pm2_env": settings,
				"monit": object{"memory": p.Memory, "cpu": p.CPU},
			})
		}
		machine := describeMachine()
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(object{ // The client may have gone.
			"system_info": object{"hostname": machine.Name, "uptime": machine.Uptime},
			"monit":       object{"loadavg": machine.Load, "total_mem": machine.Memory, "free_mem": machine.Available},
			"processes":   processes,
		})
	})
	server := &http.Server{Handler: routes, ReadTimeout: time.Minute, WriteTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // Serve returns when the caller closes the server.
	return server, nil
}

var publicSettings = []string{
	"name", "pm_id", "namespace", "status", "exec_mode", "instances", "version", "node_version",
	"created_at", "pm_uptime", "restart_time", "unstable_restarts", "exit_code", "axm_monitor",
}
