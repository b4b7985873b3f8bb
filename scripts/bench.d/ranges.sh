# shellcheck shell=bash disable=SC2154 # scripts/bench sources this, and sets $port, $root and $work.
# A count that follows the load, and apps that sleep.

count_of() { gpm ls --json | grep -o "\"status\": *\"$1\"" | wc -l; }
await_count() { until [ "$(count_of "$1")" = "$2" ]; do sleep 0.2; done; }

by_hand() { "$@" >/dev/null & }
own_start() { port=$((port + 1)) answered v1 by_hand "$@" $((port + 1)) && kill $! && { wait $! || true; }; }
woken() { sleep 0.1 && answered v1 true; }

# waking measures the wake of a sleeping app. It takes a title, and the server's command line without the port.
# Arguments after "--" go to gpm.
waking() {
  local title=$1 own=()
  while shift && [ "$1" != -- ]; do own+=("$1"); done
  gpm -s start -i 0..1 --scale-down-after 10ms "${@:2}"
  for _ in {1..15}; do # The two take turns, so that a slow spell affects both.
    await_count sleeping 1 && sleep 0.2
    echo "$(own_start "${own[@]}") $(woken)"
  done >turns
  gpm -s delete all
  alone "$title: its own start, and a wake, to the first answer, ms" \
    "$(cut -d' ' -f1 turns | middle) and $(cut -d' ' -f2 turns | middle)"
}

rise_and_fall() {
  local lost=0 report
  cat >busy.js <<'JS'
require('node:http').createServer((request, response) => {
  for (const began = performance.now(); performance.now() - began < 2;);
  response.end('ok');
}).listen(process.argv[2]);
JS
  gpm -s start busy.js -i 1..max --scale-down-after 5s -- "$port"
  for rate in 60 600 60; do
    report=$(loadcheck -addr "127.0.0.1:$port" -keepalive -c 32 -rate "$rate" -d 15s || true)
    lost=$((lost + $(figure failed <<<"$report")))
    alone "Instances after 15 s at $rate requests a second" "$(count_of online)"
  done
  alone "Requests lost meanwhile" "$lost"
  gpm -s delete all
}

hundred_asleep() {
  local ports=() next=$port answers=0
  for _ in {1..100}; do
    next=$(free_port $((next + 1))) && ports+=("$next")
    printf '[[apps]]\nname = "site%s"\nscript = "plain.js"\nargs = "%s"\n' "$next" "$next"
    printf 'instances = "0..2"\nscale_down_after = "1s"\n'
  done >sites.toml
  gpm -s start sites.toml
  await_count sleeping 100 && sleep 5
  # shellcheck disable=SC2046 # They are numbers.
  alone "CPU over a minute with 100 apps asleep, % of a core" "$(idle_cpu $(manager_pids gpm))"
  for next in "${ports[@]}"; do
    if [[ $(curl -s --noproxy '*' "127.0.0.1:$next") = v1* ]]; then answers=$((answers + 1)); fi
  done
  alone "Of those, apps that answer their first request" "$answers"
  gpm -s delete all
}

ranges() {
  waking Node node plain.js -- plain.js -- "$port"
  waking Go goplain -- goplain -- "$port"
  # shellcheck disable=SC2016 # gpm's shell expands it.
  waking "Go behind the proxy" goplain -- 'exec goplain $PORT' --name site --proxy "$port"
  rise_and_fall
  hundred_asleep
}
