# shellcheck shell=bash
# What a scenario may call. A scenario defines main, which runs in the guest as the ordinary user deploy, in its home,
# with sudo. gpm is installed, and has no unit and no apps. /vm is scripts/vm.d, and /vm/bin has node, loadcheck and
# goplain. A check that fails lets the scenario go on; any other command that fails ends it.
: "${state:?}" "${scenario:?}"
export PATH=/vm/bin:/usr/bin XDG_RUNTIME_DIR=/run/user/$UID
unit=gpm-deploy.service

# check WHAT COMMAND... prints a line, with the command's output if it fails, and with what it has given to note.
check() {
  local verdict='ok  '
  : >"$state/note"
  ("${@:2}") >"$state/output" 2>&1 || verdict=FAIL
  echo "$verdict  $scenario: $1$(cat "$state/note")" | tee -a "$state/results"
  if [ "$verdict" = FAIL ]; then tail -n 30 "$state/output" | sed 's/^/        /'; fi
}

note() { echo " ($*)" >"$state/note"; }

# quietly COMMAND... shows the output only if it fails.
quietly() { "$@" >"$state/quiet" 2>&1 || { cat "$state/quiet" && return 1; }; }

not() { ! "$@"; }

# says PATTERN COMMAND... holds if the output matches, whatever the exit status.
says() {
  local output
  output=$("${@:2}" 2>&1) || true
  echo "$output"
  [[ $output =~ $1 ]]
}

# fails_with PATTERN COMMAND...
fails_with() {
  local output
  if output=$("${@:2}" 2>&1); then echo "it succeeded: $output" && return 1; fi
  says "$1" echo "$output"
}

# eventually COMMAND... tries for two minutes.
eventually() {
  local deadline=$((SECONDS + 120))
  until "$@" >/dev/null 2>&1; do
    if ((SECONDS > deadline)); then "$@" && return || return; fi
    sleep 0.5
  done
}

answers() { curl -fsS --max-time 20 "http://127.0.0.1:$1/"; }

# doctor CHECK prints its verdict, summary and remedy.
doctor() { gpm doctor --json | jq -r --arg check "$1" '.[] | select(.check == $check) | "\(.ok) \(.summary); \(.remedy)"'; }

nothing_runs() { not pgrep -af '__keeper|__daemon|__anchor|goplain'; }

keeper_pid() { gpm ping --json | jq .keeper_pid; }

# kill_both stops the daemon first, so that it cannot replace the keeper.
kill_both() {
  local daemon keeper
  daemon=$(gpm ping --json | jq .daemon_pid) keeper=$(keeper_pid)
  kill -STOP "$daemon"
  kill -KILL "$keeper" "$daemon"
}

# start_unit [FLAG]... installs the system unit and starts it.
start_unit() {
  quietly sudo gpm startup -u deploy "$@"
  sudo systemctl start $unit
}

# serve NAME PORT starts two instances of a Go server that binds for itself and handles no signal.
serve() { quietly gpm start /vm/bin/goplain --name "$1" -i 2 --port "$2" -- "$2"; }

# Each request takes 50 ms, so some are always under way.
load=(/vm/bin/loadcheck -path /slow -c 8 -timeout 2m)

# lossless PORT COMMAND [LOADCHECK FLAG]... holds if the command succeeds, and every request meanwhile is answered.
lossless() { "${load[@]}" -addr "127.0.0.1:$1" -during "$2" "${@:3}" | judge '.failed == 0'; }

# drains PORT COMMAND also allows that a connection is refused, but none may be cut.
drains() { "${load[@]}" -addr "127.0.0.1:$1" -during "$2" | judge '.errors | keys - ["connection refused"] == []'; }

# judge CONDITION reads loadcheck's report.
judge() {
  local report
  report=$(cat)
  echo "$report"
  note "$(jq -r '(.errors["connection refused"] // 0) as $refused |
    "\(.ok) answered, \($refused) refused, \(.failed - $refused) cut"' <<<"$report")"
  [ "$(jq ".ok > 0 and .command_exit == 0 and ($1)" <<<"$report")" = true ]
}

# reboot_then FUNCTION has the guest reboot once the caller has returned, and the scenario go on there.
reboot_then() { echo "$1" >"$state/step"; }

# load_until_shutdown PORT UNIT starts a load that systemd ends only after that unit.
load_until_shutdown() {
  sudo systemd-run --quiet --unit load -p Type=notify -p NotifyAccess=all -p "Before=$2" -p "StandardOutput=file:$state/load" \
    -p 'ExecStop=sh -c "touch /run/load.end; tail --pid $MAINPID -f /dev/null"' \
    "${load[@]}" -addr "127.0.0.1:$1" -during 'systemd-notify --ready; until [ -e /run/load.end ]; do sleep 0.5; done'
}

# shutdown_drained requires a refused connection, which proves that the load ran until after the apps had stopped.
shutdown_drained() { judge '.errors | keys == ["connection refused"]' <"$state/load"; }
