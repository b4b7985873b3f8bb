# shellcheck shell=bash disable=SC2154 # lib/checks.sh sets $unit.
# A reboot under load, with the system unit.

main() {
  start_unit
  serve web 3000
  serve off 3001
  quietly gpm stop off
  load_until_shutdown 3000 "$unit"
  reboot_then booted
}

booted() {
  check "the shutdown has cut no request" shutdown_drained
  check "what ran answers once the machine is up, with no gpm save" answers 3000
  check "what was stopped stays so" says stopped gpm ls off
  check "a reload then loses nothing" lossless 3000 'gpm reload web'
}
