# For the cases that try an add-on of PM2's.

# with_addon starts the app `worker`, which has a metric and crashes on SIGUSR2, and ends everything with the case.
with_addon() {
  GPM_HOME=$PWD/.gpm
  files worker.js
  if [ -n "${COMPAT_USER:-}" ]; then chown -R "$COMPAT_USER:" .; fi
  trap 'gpm kill --silent >/dev/null' EXIT
  quietly gpm start worker.js
}

# eventually WHAT COMMAND... reports on the case, and fails if the command has not succeeded within a minute.
eventually() {
  local deadline=$((SECONDS + 60))
  until "${@:2}" 2>/dev/null; do
    ((SECONDS < deadline)) || { printf '%-18s Failed: %s\n' "$name" "$1" && gpm logs --nostream && return 1; }
    sleep 0.2
  done
  printf '%-18s ok     %s\n' "$name" "$1"
}
