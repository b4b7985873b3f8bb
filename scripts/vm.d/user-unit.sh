# shellcheck shell=bash disable=SC2154 # lib/checks.sh sets $unit.
# The unit under the user's own systemd.

main() {
  sudo systemctl start user@$UID.service
  check "startup warns that the user does not linger" says 'enable-linger deploy' gpm startup --user
  sudo loginctl enable-linger deploy
  systemctl --user start "$unit"
  serve web 3000
  check "the anchor is the main process" says __anchor ps -o args= -p "$(systemctl --user show -P MainPID "$unit")"
  check "doctor finds nothing" gpm doctor
  check "reload loses nothing" lossless 3000 "systemctl --user reload $unit"
  check "restart cuts no request" drains 3000 "systemctl --user restart $unit"
  check "stop cuts no request" drains 3000 "systemctl --user stop $unit"
  systemctl --user start "$unit"
  load_until_shutdown 3000 user@$UID.service
  reboot_then booted
}

booted() {
  check "the shutdown has cut no request" shutdown_drained
  check "the apps are back with no login" eventually answers 3000
}
