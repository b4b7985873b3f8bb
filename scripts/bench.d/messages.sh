# shellcheck shell=bash disable=SC2154 # scripts/bench sources this, and sets $port, $root and $work.
# Config and the job pool.

set_config() { took gpm config set worker factor "$RANDOM$RANDOM"; }

posted_config() {
  curl -fsS -o /dev/null -w '%{time_total}\n' --unix-socket "$GPM_HOME/gpm.sock" http://gpm/v1/config \
    -d "{\"target\": \"worker\", \"set\": {\"factor\": 1$RANDOM}}" | awk '{ printf "%.1f\n", $1 * 1000 }'
}

# mapped times `gpm map`, and kills one worker when half of the results are out.
mapped() {
  local began victim
  victim=$(gpm pid worker | sed -n 1p)
  began=$(now)
  seq 100000 | gpm map worker | awk -F '[:,}]' -v victim="$victim" \
    'NR == 50000 { system("kill -9 " victim) } $2 != NR || $4 != 2 * NR { exit 1 } END { if (NR != 100000) exit 1 }' || { echo "a result is wrong" >&2 && exit 1; }
  ms_since "$began"
}

messages() {
  gpm -s start "$root/examples/worker.js" -i 100
  until gpm -s send worker 0 2>/dev/null; do sleep 0.1; done
  alone "A config change read by 100 Node instances, the command included, ms" "$(RUNS=21 median set_config)"
  alone "The same from the API's request to its answer, ms" "$(RUNS=21 median posted_config)"
  gpm -s scale worker 4 && gpm -s config unset worker factor
  alone "100,000 jobs through 4 Node workers with one killed, ms" "$(median mapped)"
  gpm -s delete all
}
