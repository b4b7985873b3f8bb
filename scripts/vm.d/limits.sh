# shellcheck shell=bash disable=SC2154,SC2016 # lib/checks.sh sets $unit, and other shells expand what is quoted.
# Limits in a delegated cgroup: under both units, in a scope and in a cgroup namespace. And none outside those.

# The hog's child allocates 100M on request. The hog itself would survive the kill of its child.
hog='sleep 6000 & until [ -e grow ]; do sleep 0.5; done; rm grow; head -c 100M /dev/zero | tail; wait'
# The stray leaves its session and its parent, and removes gpm's tag from its limits and its variables.
stray='(setsid env -i bash -c "ulimit -m unlimited -x unlimited; trap \"\" INT; exec sleep 7000" &); exec sleep 6000'

main() {
  # A limit must hold where there is swap to escape into.
  quietly sudo sh -c 'fallocate -l 128M /swap && chmod 600 /swap && mkswap /swap && swapon /swap'
  trap 'sudo sh -c "swapoff /swap; rm /swap"' EXIT
  sudo systemctl start user@$UID.service

  start_unit
  under "system unit" sudo systemctl
  sudo systemctl start "$unit"
  machine_runs_out
  without_the_unit

  gpm startup --user >/dev/null 2>&1 || true # The command warns that the user does not linger.
  systemctl --user start "$unit"
  under "user's unit" systemctl --user
  quietly gpm unstartup --user
  rm -r .gpm

  in_scopes
  without_cpu
  as_root
}

# field APP FILTER prints a field of the app's first instance.
field() { gpm ls "$1" --json | jq -r ".[0] | $2"; }

daemon_pid() { gpm ping --json | jq .daemon_pid; }

cgroup_of() { echo "/sys/fs/cgroup$(cut -d: -f3 "/proc/$1/cgroup")"; }

# cgroups_are COUNT succeeds if that many instances have a cgroup.
cgroups_are() { says "^$1$" eval 'find /sys/fs/cgroup -type d -name "gpm-*-process-*" | wc -l'; }

ticks() { awk '{ print $14 + $15 }' "/proc/$1/stat"; }

# gets PID LEAST MOST succeeds if the process uses between those percentages of a core.
gets() {
  local before began=${EPOCHREALTIME/./} share
  before=$(ticks "$1") && sleep 5
  share=$((($(ticks "$1") - before) * 1000000 / (${EPOCHREALTIME/./} - began)))
  note "$share%"
  ((share >= $2 && share <= $3))
}

dies_first() {
  local own
  own=$(sort -n "/proc/$(keeper_pid)/oom_score_adj" "/proc/$(daemon_pid)/oom_score_adj" | tail -n 1)
  says "^$((own + 200))$" cat "/proc/$1/oom_score_adj"
}

# killed_at_limit COUNT
killed_at_limit() {
  touch grow
  eventually says "^$1$" field hog .restarts_by.oom && eventually says online field hog .status
}

# under LABEL SYSTEMCTL... leaves the unit stopped.
under() {
  local label=$1 ctl=("${@:2}") pid
  gpm events --json >seen &
  local listener=$!
  serve web 3000
  quietly gpm start "$stray" --name stray --kill-timeout 1s
  quietly gpm start 'while :; do :; done' --name spin --max-cpu 20% --nice 5
  check "$label: start has no warning" not says 'not enforced' gpm start "$hog" --name hog --max-memory 48M
  check "$label: doctor agrees" says '^true .* are enforced' doctor limits
  check "$label: max_cpu of 20% holds" gets "$(gpm pid spin)" 5 23
  check "$label: nice weighs the cgroup" says '^5$' cat "$(cgroup_of "$(gpm pid spin)")/cpu.weight.nice"
  check "$label: the kernel prefers an app to the keeper and the daemon" dies_first "$(gpm pid hog)"

  pid=$(pgrep -P "$(gpm pid hog)" -fx 'sleep 6000')
  check "$label: max_memory kills, and is counted" killed_at_limit 1
  check "$label: the whole instance dies" not kill -0 "$pid"
  check "$label: why tells it" eventually says 'at its max_memory of 48M.*raise max_memory' gpm why hog
  check "$label: so does the crash event" says 'killed for memory' jq 'select(.type == "crash" and .exit.out_of_memory)' seen
  check "$label: and the metrics" says 'app="hog"[^}]*cause="oom"[^}]*} 1' gpm metrics
  kill $listener
  kill -KILL "$(gpm pid hog)"
  check "$label: another SIGKILL is a crash" eventually says '^1 online$' field hog '"\(.restarts_by.crash) \(.status)"'

  pid=$(gpm pid all)
  kill -KILL "$(daemon_pid)"
  check "$label: a killed daemon and an update keep every app" \
    eval 'eventually gpm ping && gpm update && test "$(gpm pid all)" = "$pid"'
  check "$label: a later daemon tells a kill for memory too" killed_at_limit 2
  check "$label: a stray runs" pgrep -fx 'sleep 7000'
  check "$label: and does not survive a stop" eval 'gpm stop stray && ! pgrep -fx "sleep 7000"'
  check "$label: systemctl reload loses nothing" lossless 3000 \
    "${ctl[*]} reload $unit || { gpm logs --nostream --lines 10 >&2 && false; }"
  check "$label: only live instances have cgroups" \
    eventually eval 'cgroups_are "$(gpm ls --json | jq "map(select(.pid > 0)) | length")"'

  pid=$(gpm pid hog)
  kill_both
  eventually not kill -0 "$pid"
  check "$label: it comes back after keeper and daemon are killed" eventually eval '"${ctl[@]}" is-active $unit && answers 3000'
  check "$label: with its limits" says "^$((48 << 20))$" cat "$(cgroup_of "$(gpm pid hog)")/memory.max"
  quietly gpm delete spin stray hog
  check "$label: systemctl stop cuts no request" drains 3000 "${ctl[*]} stop $unit"
  check "$label: and leaves no cgroup" cgroups_are 0
}

machine_runs_out() {
  quietly gpm start 'until [ -e flood ]; do sleep 0.5; done; rm flood; exec tail /dev/zero' --name flood
  local before
  before="$(daemon_pid) $(gpm pid web)"
  touch flood
  check "an app that takes all the machine's memory is killed" eventually says 'machine .* had none left' gpm why flood
  check "and neither gpm nor another app is" test "$(daemon_pid) $(gpm pid web)" = "$before"
}

limited=(gpm start "$hog" --name hog --max-memory 48M --max-cpu 1)

without_the_unit() {
  quietly "${limited[@]}"
  check "unstartup says that the limits may end" says 'may lose max_memory' sudo gpm unstartup -u deploy
  kill -KILL "$(gpm pid hog)"
  check "and an app that has some still restarts" eventually says '^1 online$' field hog '"\(.restarts) \(.status)"'
  note "memory.max: $(cat "$(cgroup_of "$(gpm pid hog)")/memory.max" 2>&1)"
  quietly gpm delete all && quietly gpm kill
}

in_scopes() {
  local scope=(systemd-run --quiet --user --scope) pid
  check "a scope that is not delegated is left alone, though the user owns it" \
    says 'not enforced, as no cgroup is delegated' "${scope[@]}" "${limited[@]}"
  check "doctor warns of it" says '^false hog: .*gpm startup' doctor limits
  quietly gpm kill
  check "the remedy works" not says 'not enforced' "${scope[@]}" -p Delegate=yes gpm resurrect
  check "max_memory kills in that scope" killed_at_limit 1
  quietly gpm start "$stray" --name stray --max-memory 48M
  pid=$(pgrep -fx 'sleep 7000')
  kill_both
  # As from a shell in that scope, which has moved with the keeper.
  quietly sh -c 'echo $$ | sudo tee "$0/../gpm.keeper/cgroup.procs" && exec gpm ls' "$(cgroup_of "$pid")"
  check "a new keeper there ends a killed one's stray" eventually not kill -0 "$pid"
  quietly gpm delete all && quietly gpm kill
}

# systemd before 252 behaves this way.
without_cpu() {
  local override=/run/systemd/system/user-$UID.slice.d
  sudo systemctl stop user-$UID.slice
  printf '[Slice]\nDisableControllers=cpu\n' | sudo install -D -m 644 /dev/stdin $override/cpu.conf
  sudo systemctl daemon-reload
  sudo systemctl start user@$UID.service
  check "a user's systemd without the CPU controller is named" says 'max_cpu is not enforced, as .* no cpu controller' \
    systemd-run --quiet --user --scope -p Delegate=yes "${limited[@]}"
  check "and max_memory kills there" killed_at_limit 1
  quietly gpm delete all && quietly gpm kill
  sudo rm -r $override
  sudo systemctl daemon-reload
}

as_root() {
  local home=(env "GPM_HOME=$HOME/of-root") scope=(sudo systemd-run --quiet --scope -p Delegate=yes)
  check "root is not delegated what it can write" says 'no cgroup is delegated' sudo "${home[@]}" "${limited[@]}"
  check "and has made no cgroup" cgroups_are 0
  quietly sudo "${home[@]}" gpm kill
  quietly "${scope[@]}" "${home[@]}" gpm resurrect
  check "in a delegated scope it has" cgroups_are 1
  quietly sudo "${home[@]}" gpm kill

  local greedy='gpm start "exec tail /dev/zero" -n greedy --user nobody --cwd / --max-memory 48M --min-uptime 20s
    gpm delete all; gpm kill'
  check "max_memory kills in a cgroup namespace" says 'at its max_memory of 48M' "${scope[@]}" "${home[@]}" \
    unshare --cgroup --mount sh -c "umount /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup && $greedy"
  check "and where clone3 is refused, as by Docker" says 'at its max_memory of 48M' \
    sudo systemd-run --quiet --pipe -p Delegate=yes -p RestrictNamespaces=yes "${home[@]}" sh -c "$greedy"
}
