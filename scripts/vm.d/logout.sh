# shellcheck shell=bash
# A logout from ssh, where logind ends what a login has left running.

main() {
  ssh-keygen -q -t ed25519 -N '' -f key
  install -Dm 600 key.pub .ssh/authorized_keys
  sudo systemctl start ssh.service
  local start='gpm start /vm/bin/goplain --name web -i 2 -- 3000'

  check "by default, start has no warning" not says KillUserProcesses login "$start"
  check "and the apps outlive the logout" lossless 3000 'sleep 3'
  quietly gpm kill

  logind KillUserProcesses=yes
  login 'gpm resurrect; gpm doctor >doctor; true' >resurrected 2>&1
  check "with KillUserProcesses, the command that starts the daemon warns" says 'KillUserProcesses.*gpm startup' cat resurrected
  check "so does doctor" says 'warn +logout .*KillUserProcesses' cat doctor
  check "the logout does end the daemon" eventually nothing_runs
  check "at the next login, ls names the cause" says KillUserProcesses login 'gpm ls'

  start_unit
  check "under the unit, a reload from a login has no warning" not says KillUserProcesses login 'gpm reload web; gpm doctor'
  check "and a login, a reload and a logout lose nothing" lossless 3000 "${ssh[*]} gpm reload web && sleep 3"
  logind KillUserProcesses=no
}

ssh=(ssh -i key -o StrictHostKeyChecking=accept-new -o KexAlgorithms=curve25519-sha256 -o LogLevel=ERROR 127.0.0.1)

login() { "${ssh[@]}" "$1"; }

logind() {
  printf '[Login]\n%s\n' "$1" | sudo install -Dm 644 /dev/stdin /etc/systemd/logind.conf.d/scenario.conf
  sudo systemctl restart systemd-logind.service
}
