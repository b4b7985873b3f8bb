from_npm pm2-metrics@1.0.47 @pm2/io@6.1.0
with_addon
jq -n '{script: "../node_modules/pm2-metrics/exporter.js",
  env: {"pm2-metrics": {host: "127.0.0.1", port: env.PORT}}}' >exporter.json
quietly gpm start exporter.json
exports() { curl -sf --noproxy '*' "http://127.0.0.1:$PORT/metrics" | grep -q "^$1"; }
eventually 'it exports the status' exports 'pm2_up{id="0",name="worker".*} 1'
eventually 'and a metric of @pm2/io' exports 'pm2_open_carts{id="0".*} 7'
