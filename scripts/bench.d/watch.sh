# shellcheck shell=bash disable=SC2154 # scripts/bench sources this, and sets $port, $root and $work.
# From a save to its answer.

bare_start() { node plain.js "$port" >/dev/null & }
started_alone() { answered v1 bare_start && kill $! && { wait $! || true; }; }
save() { sed "s/'v1'/'$1'/" plain.js >site/server.js; }
saved() { sleep 1.5 && answered "s$1" save "s$1"; }
saved_anew() { saved "$RANDOM"; }

watch() {
  mkdir -p site/{1..50}/{1..20}
  for folder in site/*/*; do touch "$folder/"{1..50}.js; done
  save v1
  alone "A Node server's own start, to its first answer, ms" "$(RUNS=9 median started_alone)"
  gpm -s start server.js --cwd site -i 1 --watch=true -- "$port"
  alone "From a save to the new code's answer, among 50,000 files, ms" "$(RUNS=9 median saved_anew)"
  sleep 2
  alone "The daemon's CPU while it watches them, % of a core" "$(idle_cpu "$(daemon_pid)")"
  gpm -s delete all
}
