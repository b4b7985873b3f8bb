# How a case installs its server.
# Each from_ function puts the programs on PATH, and sets $version to the version of its first package.

export npm_config_update_notifier=false

# quietly shows the output of its command only if that fails.
quietly() { "$@" >"$work/output" 2>&1 || { cat "$work/output" >&2 && return 1; }; }

# install_debian starts no service: Debian's packages ask policy-rc.d first, and 101 forbids it.
install_debian() (
  [ "$(dpkg-query -W -f '${Status}\n' "$@" 2>/dev/null | grep -c 'ok installed')" != $# ] || exit 0
  policy=/usr/sbin/policy-rc.d
  if [ ! -e $policy ]; then
    printf '#!/bin/sh\nexit 101\n' >$policy
    trap 'rm $policy' EXIT
    chmod 755 $policy
  fi
  quietly apt-get update
  export DEBIAN_FRONTEND=noninteractive
  quietly apt-get install -y -o DPkg::Lock::Timeout=300 --no-install-recommends "$@"
)

from_debian() {
  install_debian "$@"
  PATH=$work/bin:/usr/bin:/usr/sbin:$PATH # Only Debian's interpreters find Debian's libraries.
  version=$(dpkg-query -W -f '${source:Upstream-Version}' "$1" | sed 's/[+~].*//')
}

# cached KEY COMMAND... sets $prefix to the key's folder in the cache. It runs the command there only once.
cached() {
  prefix=$cache/${1//[^[:alnum:].]/-}
  shift
  [ ! -e "$prefix/.complete" ] || return 0
  rm -rf "$prefix"
  mkdir -p "$cache"
  quietly "$@"
  touch "$prefix/.complete"
}

npm_into_prefix() { npm install --prefix "$prefix" --no-audit --no-fund --save-exact "$@"; }

from_npm() {
  cached "npm $*" npm_into_prefix "$@"
  ln -s "$prefix/node_modules" ..
  PATH=$prefix/node_modules/.bin:$PATH
  version=${1##*@}
}

conda_into_prefix() { micromamba create -y -p "$prefix" -c conda-forge "$@"; }

from_conda() {
  cached "conda $*" conda_into_prefix "$@"
  PATH=$prefix/bin:$PATH
  version=${1##*=}
}
