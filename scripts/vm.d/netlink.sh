# shellcheck shell=bash disable=SC2154 # lib/checks.sh sets $unit.
# A unit that an operator has hardened, so that gpm cannot ask the kernel for its sockets.

main() {
  printf '[Service]\nRestrictAddressFamilies=AF_UNIX AF_INET AF_INET6\n' |
    sudo install -Dm 644 /dev/stdin "/etc/systemd/system/$unit.d/hardened.conf"
  start_unit
  check "start names the cause" says 'AF_NETLINK.*online' \
    gpm start /vm/bin/goplain --name web -i 1 --port 3000 --drain-timeout 3s -- 3000
  check "a reload still loses nothing" lossless 3000 'gpm reload web'
}
