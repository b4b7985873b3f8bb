package pm2

import "gpm/ipc"

// Defaults returns the settings that PM2's variables give to all of its apps. They may not be valid.
func Defaults(variable func(name string) string) ipc.Settings {
	settings := ipc.Settings{}
	for key, name := range map[string]string{"kill_signal": "PM2_KILL_SIGNAL", "kill_timeout": "PM2_KILL_TIMEOUT"} {
		if value := variable(name); value != "" {
			settings[key] = value
		}
	}
	if variable("PM2_KILL_USE_MESSAGE") != "" {
		settings["shutdown_with_message"] = true
	}
	return settings
}
