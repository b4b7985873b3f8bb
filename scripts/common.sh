# shellcheck shell=bash
# Sourced by the scripts that run gpm. It gives each a fresh build and a gpm home, and removes both at exit.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD

work=$(mktemp -d)
export GPM_HOME=$work/home PATH=$work/bin:$PATH

clean_up() {
  if [ -x "$work/bin/gpm" ]; then gpm kill --silent >/dev/null; fi
  rm -rf "$work"
}
trap clean_up EXIT

# build makes gpm, loadcheck and any other packages.
build() { CGO_ENABLED=0 go build -C "$root" -o "$work/bin/" ./cmd/gpm ./scripts/loadcheck "$@"; }

free_port() {
  local port=$1
  while (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do port=$((port + 1)); done
  echo "$port"
}

# figure prints one number of the loadcheck report on its input.
figure() { grep -o "\"$1\":[0-9.-]*" | awk -F: 'NR == 1 { print $2 }'; }

npm_install() { npm install --prefix "$work" --no-audit --no-fund --silent --save-exact "$@"; }
