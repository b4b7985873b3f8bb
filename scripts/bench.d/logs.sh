# shellcheck shell=bash disable=SC2154 # scripts/bench sources this, and sets $port, $root and $work.
# Writing and reading logs.

peak_mb() { awk '/VmHWM/ { printf "%.1f\n", $2 / 1024 }' "/proc/$1/status"; }

# logged prints the time from a writer's first line until its last line is in the log file.
logged() {
  local manager=$1 began file=$GPM_HOME/logs/writer.log flags=()
  if [ "$manager" = pm2 ]; then file=$PM2_HOME/logs/writer-out.log flags=(--time); else flags=(--no-wait); fi
  "$manager" -s start writer.sh "${flags[@]}" >/dev/null
  began=$(now)
  echo >go
  until [[ $(tail -c 20 "$file" 2>/dev/null) = *last ]]; do sleep 0.005; done
  ms_since "$began"
  if [ "$manager" = gpm ]; then gpm logs writer --raw --nostream -n -1 | cmp - lines >&2; fi
  "$manager" -s flush >/dev/null
  "$manager" -s delete writer >/dev/null
}

logs() {
  { seq -f %099.0f 999999 && printf '%099s\n' last; } >lines
  echo 'read -r <go; cat lines; exec sleep 1000' >writer.sh
  compare "1,000,000 timestamped log lines, ms" logged
  alone "The daemon's peak memory after them, MB" "$(peak_mb "$(daemon_pid)")"
  gpm -s start 'echo small' --name small --no-autorestart
  gpm -s start 'for _ in 1 2 3 4 5 6 7 8; do cat lines; done' --name large --no-autorestart --log-max-size 2G --min-uptime 1h
  alone "The last 20 lines of a small log, ms" "$(median took gpm logs small -n 20 --nostream)"
  alone "The last 20 lines of a 1 GB log, ms" "$(median took gpm logs large -n 20 --nostream)"
  gpm -s flush && gpm -s delete all
}
