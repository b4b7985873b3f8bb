# shellcheck shell=bash disable=SC2154 # lib/checks.sh sets $unit.
# Ports below 1024 as an ordinary user, in each of the ways that an app gets a socket.

main() {
  start_unit
  check "without the right, handoff names the remedy" fails_with --low-ports gpm start /vm/bin/goplain -i 2 --port 80 -- 80
  check "so does an app that binds for itself" fails_with --low-ports gpm start /vm/bin/goplain --name own --port 80 -- 80
  check "so does Node" fails_with --low-ports gpm start /vm/plain.js --port 80 -- 80
  check "so does the proxy" fails_with --low-ports proxied 127.0.0.1:80
  check "so does listen" fails_with --low-ports gpm start 'sleep 1000' --listen 127.0.0.1:80
  gpm delete all >/dev/null 2>&1 || true

  check "startup says that the right takes a restart" says "systemctl restart $unit" sudo gpm startup -u deploy --low-ports
  check "so does doctor" says "^false .*systemctl restart $unit" doctor boot
  sudo systemctl restart "$unit"
  check "doctor finds nothing after it" gpm doctor
  serve web 80
  check "a Go server on port 80 reloads with no loss" lossless 80 'gpm reload web'
  check "it runs as the user" says '^deploy$' ps -o user= -p "$(gpm pid web | head -n 1)"
  check "gpm update keeps the right" lossless 80 'gpm update && gpm reload web'
  quietly gpm delete web
  quietly gpm start /vm/plain.js --port 80 -- 80
  check "Node on port 80 reloads with no loss of keep-alive clients" lossless 80 'gpm reload plain' -keepalive
  quietly gpm delete plain
  quietly proxied 127.0.0.1:80
  check "so does a server behind the proxy" lossless 80 'gpm reload proxied' -keepalive

  quietly sudo gpm startup -u deploy --low-ports=false
  sudo systemctl stop "$unit"
  sudo sysctl -q net.ipv4.ip_unprivileged_port_start=80
  sudo systemctl start "$unit"
  check "the sysctl does it with no right" answers 80
}

# shellcheck disable=SC2016 # The app's shell expands it.
proxied() { gpm start 'exec /vm/bin/goplain $PORT' --name proxied --proxy "$1"; }
