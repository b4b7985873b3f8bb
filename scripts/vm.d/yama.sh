# shellcheck shell=bash
# Yama's ptrace_scope, which decides whether gpm may read an address out of an app's memory.

main() {
  sudo sysctl -q kernel.yama.ptrace_scope=1
  start_unit
  serve web 3000
  check "at 1, doctor passes handoff" says '^true' doctor handoff
  check "at 1, a reload loses nothing" lossless 3000 'gpm reload web'

  sudo sysctl -q kernel.yama.ptrace_scope=2
  check "at 2, doctor names Yama" says '^false .*ptrace_scope is 2' doctor handoff
  check "but not to root, who is exempt" says 'ok +handoff' sudo gpm doctor
  check "at 2, a reload fails, and the old instances serve on" lossless 3000 '! gpm reload web >refused 2>&1'
  check "its error names Yama" says 'ptrace_scope is 2' cat refused
  check "so does that of a start" fails_with 'ptrace_scope is 2' gpm start /vm/bin/goplain --name two -i 2 -- 3001
  check "a single instance starts, and is warned" \
    says 'binds 127.0.0.1:3002 itself.*ptrace_scope is 2.*online' gpm start /vm/bin/goplain --name one -i 1 --port 3002 -- 3002
  check "instances that bind nothing still start" gpm start 'sleep 1000' --name idle -i 2
  # shellcheck disable=SC2016 # The app's shell expands it.
  quietly gpm start 'exec /vm/bin/goplain $PORT' --name proxied -i 2 --proxy 127.0.0.1:3003
  check "at 2, the proxy reloads with no loss" lossless 3003 'gpm reload proxied'
  quietly gpm start /vm/plain.js -i 1 --port 3004 -- 3004
  check "at 2, Node reloads with no loss" lossless 3004 'gpm reload plain' -keepalive
}
