from_npm pm2-health@1.12.10 @pm2/io@6.1.0
files mailbox.js
with_addon
quietly gpm start mailbox.js --port "$PORT"
jq -n '{name: "pm2-health", script: "../node_modules/pm2-health/App.js", env: {"pm2-health": {
  smtp: {host: "127.0.0.1", port: env.PORT, from: "gpm@localhost"}, mailTo: "ops@localhost", addLogs: true}}}' >health.json
quietly gpm start health.json
mailed() { gpm logs mailbox --nostream --raw --lines -1 | grep -q "^Subject: pm2-health.*$1"; }
has_actions() { gpm trigger pm2-health mail >/dev/null; }
eventually 'its action runs' has_actions
quietly gpm signal SIGUSR2 worker
eventually 'it mails an exit' mailed 'worker:0 - exit'
eventually 'and the exception' mailed 'worker:0 - exception'
