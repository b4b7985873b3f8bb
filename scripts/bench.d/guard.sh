# shellcheck shell=bash disable=SC2154 # scripts/bench sources this, and sets $port, $root and $work.
# What a bad release costs, and what counting requests costs.

# shipped overwrites a running server with a faulty one, reloads, and prints how many requests fail within 11 s.
# Further arguments are flags for gpm. PM2 has no such flags.
shipped() {
  local manager=$1 flaw=$2 way=$3 guard=$4 start=() method=POST
  if [ "$manager" = pm2 ]; then guard=''; else start=("$way" "$port"); fi
  if [ "$way" = --proxy ]; then method=GET; fi
  cp "$root/cmd/gpm/testdata/shop.js" server.js
  PORT=$port "$manager" -s start server.js -i 4 --name web "${start[@]}" >/dev/null
  await_answer
  { echo "$flaw" && cat "$root/cmd/gpm/testdata/shop.js"; } >server.js
  { loadcheck -addr "127.0.0.1:$port" -c 16 -keepalive -pause 20ms -method $method \
    -during "$manager -s reload web $guard & sleep 11; wait" 2>/dev/null || true; } | figure failed
  "$manager" -s delete web >/dev/null
}

# counting prints a Node server's keep-alive rate with request counting, as a fraction of its rate without.
counting() {
  node "$root/scripts/bench.d/counting.js" "$port" &
  await_answer
  loadcheck -addr "127.0.0.1:$port" -keepalive -d 7s >/dev/null || true
  wait $!
}

guard() {
  local canary='--canary 10% --canary-time 6s' fails='s.writeHead(500).end()' title='Failed requests, when a release'
  compare "$title always answers 500" shipped "flaw = (q, s) => $fails;" --port "$canary"
  compare "$title does so one time in ten" shipped "flaw = (q, s, ok) => Math.random() < 0.1 ? $fails : ok();" --port "$canary"
  compare "$title always does, to GETs behind --proxy" shipped "flaw = (q, s) => $fails;" --proxy "$canary"
  compare "$title is 300 ms slower" shipped 'flaw = (q, s, ok) => setTimeout(ok, 300);' --port "$canary"
  compare "$title crashes after 6 s" shipped 'setTimeout(() => process.exit(1), 6000);' --port '--probation 12s'
  compare "$title is good" shipped '' --port "$canary"
  alone "Keep-alive rate with counting, of that without" "$(median counting)"
}
