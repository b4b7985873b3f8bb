# shellcheck shell=bash disable=SC2154 # scripts/bench sources this, and sets $port, $root and $work.
# What the manager itself costs: time, memory and CPU.

# await_sleepers waits until the manager's processes have the given number of children, not counting each other.
await_sleepers() {
  local count=$1 parent=${*: -1} found=0 pids thread span
  printf -v span 0.%03d $((2 + count / 25))
  until ((found >= count + $# - 2)); do
    pause "$span" # Listing many children is slow in the kernel.
    found=0
    for thread in "/proc/$parent/task/"*; do
      read -ra pids <"$thread/children" || true
      found=$((found + ${#pids[@]}))
    done
  done
}

cold() {
  afresh "$1"
  if [ "$1" = pm2 ]; then took pm2 -s start "$(command -v sleep)" -- 1000; else took gpm -s start sleep --no-wait -- 1000; fi
}

# many declares the given number of apps that run `sleep`, in fork mode.
many() { node -p "JSON.stringify(Array.from({ length: $1 }, (_, i) => ({ name: 'a' + i, script: '$(command -v sleep)', args: '1000' })))" >many.json; }

# new_home ends a manager, and gives it an empty home in another part of the disk. Without a journal, ext4 steps
# over each inode that was freed in the last minute whenever it makes a file, so one run would slow the next.
new_home() {
  local home=$GPM_HOME
  if [ "$1" = pm2 ]; then home=$PM2_HOME; fi
  "$1" -s kill >/dev/null
  chattr +T "$work" 2>/dev/null || true
  if [ -e "$home" ]; then mv "$home" "$(mktemp -dp "$work")"; fi
  mv "$(mktemp -dp "$work")" "$home"
  if [ "$1" = pm2 ]; then touch "$home/touch"; fi
}

# started prints the time from a start command until every process exists. The processes stay running.
started() {
  local manager=$1 began pids flags=()
  new_home "$manager"
  many "$2"
  if [ "$manager" = pm2 ]; then pm2 -s ping >/dev/null; else gpm -s resurrect && flags=(--no-wait); fi
  read -ra pids <<<"$(manager_pids "$manager")"
  began=$(now)
  "$manager" -s start many.json "${flags[@]}" >/dev/null
  await_sleepers "$2" "${pids[@]}"
  ms_since "$began"
}

listed() { took "$1" ls; }

# pss prints a manager's proportional set size.
# It first waits the given seconds, because the command that finds gpm's processes maps more of the binary for a while.
# A third argument selects one part of the figure.
pss() {
  local pid pids
  pids=$(manager_pids "$1")
  sleep "$2"
  for pid in $pids; do cat "/proc/$pid/smaps_rollup"; done | awk -v part="Pss${3:-}:" '$1 == part { sum += $2 } END { printf "%.1f\n", sum / 1024 }'
}

# shellcheck disable=SC2046 # The pids are words.
idle() { idle_cpu $(manager_pids "$1"); }

# adopted kills the daemon, and prints the time until the next daemon has listed the apps.
adopted() {
  local began victim
  sleep 2
  victim=$("$1" ping --json | figure daemon_pid) began=$(now)
  kill -9 "$victim"
  "$1" ls >/dev/null
  ms_since "$began"
}

release=ed3e9c8
released() { GPM_HOME=$work/released/home "$work/released/gpm" "$@"; }
end_released() { if [ -e "$work/released/home" ]; then released -s kill >/dev/null; fi; }

build_released() {
  mkdir -p "$work/released"
  git -C "$root" archive "$release" | tar -xC "$work/released"
  CGO_ENABLED=0 go build -C "$work/released" -buildvcs=false -o gpm ./cmd/gpm
}

# adoption is measured twice, as a daemon looks for an app's ports until listen_timeout.
adoption() {
  local manager
  many 1000
  for manager in released gpm; do "$manager" -s start many.json >/dev/null; done
  other=released compare "Adoption of 1000 that are young, beside $release, ms" adopted
  sleep 30
  other=released RUNS=7 compare "Adoption of 1000, beside $release, ms" adopted
  end_released && afresh gpm
}

scale() {
  local count starts=()
  build_released
  for count in 1 100 1000; do
    RUNS=$((count < 1000 ? 7 : ${RUNS:-3})) compare "Start of $count, ms" started "$count"
    starts[count]=$ours
    sleep 5
    RUNS=11 compare "ls of $count, ms" listed
    sleep 5
    RUNS=1 compare "The manager's memory with $count, just after a command, MB" pss 0
    RUNS=1 compare "The manager's memory with $count, idle, MB" pss 4
    RUNS=1 compare "The same, anonymous pages alone, MB" pss 4 _Anon
    if [ "$count" = 100 ]; then RUNS=1 compare "The manager's CPU, idle with $count, % of a core" idle; fi
    alone "From a kill of the daemon to ls of $count, ms" "$(median adopted gpm)"
  done
  alone "Start of 1000 over that of 100" "$(awk "BEGIN { printf \"%.1f\", ${starts[1000]} / ${starts[100]} }")"
  afresh pm2 && afresh gpm
  adoption
}

rss() { awk '/VmRSS/ { printf "%.1f\n", $2 / 1024 }' "/proc/$1/status"; }

# extra prints how much more memory an instance has than the same server has by itself.
extra() {
  local alone
  node plain.js "$port" &
  answered v1 true >/dev/null && sleep 1 && alone=$(rss $!)
  kill $! && { wait $! || true; }
  "$1" -s start plain.js -i 1 --name web -- "$port" >/dev/null
  answered v1 true >/dev/null && sleep 1
  awk -v alone="$alone" -v managed="$(rss "$("$1" pid web)")" 'BEGIN { printf "%.1f\n", managed - alone }'
  "$1" -s delete web >/dev/null
}

# replaced prints the median time from the exit of one process to the start of its replacement.
replaced() {
  # shellcheck disable=SC2016 # The script expands them.
  echo 'echo "${EPOCHREALTIME/./}" >>gaps; read -rt 1.1 <>go; echo -n "${EPOCHREALTIME/./} " >>gaps; exit 1' >brief.sh
  : >gaps
  "$1" -s start brief.sh --interpreter bash >/dev/null
  until [ "$(wc -l <gaps)" -gt 7 ]; do sleep 1; done
  "$1" -s delete brief >/dev/null
  awk 'NF == 2 { printf "%.1f\n", ($2 - $1) / 1000 }' gaps | middle
}

startup() {
  RUNS=7 compare "Cold start of one app, ms" cold
  afresh pm2 && afresh gpm
  compare "From an exit to its replacement running, ms" replaced
  compare "Extra memory in a Node instance, MB" extra
  alone "All packages' initialisation, ms" "$(GODEBUG=inittrace=1 gpm version 2>&1 | awk '/^init/ { sum += $5 } END { print sum }')"
}
