# shellcheck shell=bash disable=SC2154 # lib/checks.sh sets $unit.
# The system unit, and each of systemctl's verbs.

main() {
  serve web 3000
  check "without root, startup prints the sudo command" fails_with 'sudo /usr/bin/gpm startup -u deploy' gpm startup
  check "startup warns of a daemon outside the unit" says 'runs outside' sudo gpm startup -u deploy
  check "the unit does not take that daemon over" lossless 3000 "! sudo systemctl start $unit"
  quietly gpm kill
  check "start brings the saved apps back" eval "sudo systemctl start $unit && answers 3000"
  check "the anchor is the main process" says __anchor ps -o args= -p "$(systemctl show -P MainPID "$unit")"
  check "the unit's cgroup is the user's" test -O "/sys/fs/cgroup/system.slice/$unit/cgroup.subtree_control"
  check "doctor finds nothing" gpm doctor

  local before
  before=$(gpm pid web)
  check "reload loses nothing" lossless 3000 "sudo systemctl reload $unit"
  check "reload has replaced the instances" test "$(gpm pid web)" != "$before"
  check "a crash of the daemon loses nothing" \
    lossless 3000 "kill -KILL $(gpm ping --json | jq .daemon_pid) && sleep 1 && gpm reload web"
  check "restart cuts no request" drains 3000 "sudo systemctl restart $unit"
  check "the apps answer after it" answers 3000
  check "stop cuts no request" drains 3000 "sudo systemctl stop $unit"
  check "it ends cleanly, and leaves no process" ended
  sudo systemctl start "$unit"

  before=$(systemctl show -P InvocationID "$unit")
  check "a killed keeper loses nothing" lossless 3000 "kill -KILL $(keeper_pid) && sleep 5 && sudo systemctl reload $unit"
  check "and the unit goes on" test "$(systemctl show -P InvocationID "$unit")" = "$before"

  before=$(gpm pid web | head -n 1)
  kill_both
  check "systemd ends the apps when both are killed" eventually not kill -0 "$before"
  check "and starts them again" eventually eval "systemctl is-active $unit && answers 3000"
  quietly gpm kill
  check "gpm kill ends the unit" eventually ended
  check "unstartup removes it" eval "sudo gpm unstartup -u deploy && ! systemctl cat $unit"
}

ended() { says 'inactive' systemctl is-active "$unit" && nothing_runs; }
