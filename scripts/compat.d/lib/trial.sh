# The trial that every server gets. A case runs in an empty folder, which it fills with the app's files, and ends with
#
#   try TITLE COMMAND [FLAG OF GPM START]...
#
# Before that it sets the first of these, and may set the others:
#
#   opens=TEXT       how the server opens its port
#   method=GET       for a server that takes no POST
#   keep_alive=yes   where gpm promises to lose nothing on such connections
#   remedy=(FLAG...) what gpm must name, if it refuses the server
#
# In the files at the top of the folder, __PORT__ becomes the port and __RELEASE__ the name of the release. The server
# must put that name in its answer. index.html holds it, for those that serve files or are compiled.

method=POST keep_alive='' remedy=()
refusal='start refused it'

# files copies files from apps/, or the contents of folders there.
files() {
  local file
  for file in "${@/#/$cases/apps/}"; do
    if [ -d "$file" ]; then cp -r "$file/." .; else cp "$file" .; fi
  done
}

# npm_script NAME COMMAND writes a package.json with that one script.
npm_script() { jq -n --arg name "$1" --arg command "$2" '{private: true, scripts: {($name): $command}}' >package.json; }

gpm() {
  local as_user=()
  if [ -n "${COMPAT_USER:-}" ]; then
    as_user=(setpriv --reuid "$COMPAT_USER" --regid "$(id -g "$COMPAT_USER")" --init-groups)
  fi
  HOME=$PWD TMPDIR=$PWD "${as_user[@]}" "$work/bin/gpm" "$@"
}

lay_out_releases() {
  local release
  for release in release-{1,2,3}; do
    cp -a ../source "$release"
    [ -e "$release/index.html" ] || echo __RELEASE__ >"$release/index.html"
    find "$release" -maxdepth 1 -type f -exec grep -IlZ __ {} + |
      xargs -0r sed -i "s/__RELEASE__/$release/g; s/__PORT__/$PORT/g"
  done
  ln -s release-1 current
  if [ -n "${COMPAT_USER:-}" ]; then chown -R "$COMPAT_USER:" .; fi
}

fail() { fault=$1 && return 1; }

# answers_from RELEASE sends enough requests to reach both instances, and retries none of them.
answers_from() {
  local answer
  for _ in {1..10}; do
    answer=$(curl -sSif --noproxy '*' --max-time 10 "http://127.0.0.1:$PORT/" 2>&1) || fail "$1: $answer" || return
    [[ $answer == *"$1"* ]] || fail "an answer is not from $1: ${answer:0:300}" || return
  done
}

only_newcomers_run() {
  gpm describe app --json | jq -e '.[0] | [.instances[] | [.status, .revision]] ==
    [["online", 3], ["online", 3]]' >/dev/null
}

reload_twice() {
  local release deadline
  for release in release-{2,3}; do
    ln -sfn "$release" current
    gpm reload app >>log 2>&1 || fail "the reload to $release failed" || return
    answers_from "$release" || return
  done
  deadline=$((SECONDS + 60))
  until only_newcomers_run; do
    ((SECONDS < deadline)) || fail 'the old instances have not gone' || return
    sleep 0.2
  done
}

# load REPORT [FLAG]... runs clients until the file "over" exists.
load() {
  loadcheck -addr "127.0.0.1:$PORT" -pause 20ms -during 'touch loaded; until [ -e over ]; do sleep 0.1; done' \
    "${@:2}" >"$1.report"
}

under_load() {
  local flags=(-method "$method" -c "$([ -n "$keep_alive" ] && echo 8 || echo 16)") loads=() status=0
  load closing "${flags[@]}" &
  loads+=($!)
  if [ -n "$keep_alive" ]; then
    load keep-alive "${flags[@]}" -keepalive &
    loads+=($!)
  fi
  while [ ! -e loaded ] && kill -0 "${loads[@]}" 2>/dev/null; do sleep 0.05; done
  "$@" || status=1
  touch over
  for pid in "${loads[@]}"; do
    wait "$pid" || fail "${fault:-the load failed: $(jq -c .errors ./*.report | xargs)}" || status=1
  done
  read -r answered lost < <(jq -rs '[(map(.ok) | add), (map(.failed) | add)] | @tsv' ./*.report)
  return $status
}

start_and_reload() {
  gpm start --name app -i 2 --cwd "$PWD/current" "$@" >log 2>complaints || fail "$refusal" || return
  answers_from release-1 || return
  sharing=$(gpm describe app --json | jq -r '.[0].sharing')
  under_load reload_twice
}

# trial FOLDER ARGUMENT... gives gpm start those arguments, with a daemon of its own. A failure sets $fault.
trial() {
  fault='' sharing=- answered='' lost=''
  mkdir "$work/$name/$1"
  cd "$work/$name/$1" || exit
  GPM_HOME=$PWD/.gpm
  lay_out_releases
  start_and_reload "${@:2}" || gpm logs app --nostream --lines 15 >>log 2>&1 || true
  gpm kill --silent >/dev/null
}

# Two instances that start at once may both get past the server's own lock.
# The later reload then fails, and must still lose no request.
refused_with_remedy() {
  [[ $fault == "$refusal" || $fault == 'the reload'* && $lost == 0 ]] &&
    [ ${#remedy[@]} != 0 ] && grep -qF -e "${remedy[-1]}" complaints log
}

try() {
  local title=$1 result=''
  shift
  SECONDS=0
  trap 'touch over; gpm kill --silent >/dev/null' EXIT
  trial plain "$@"
  if refused_with_remedy; then
    result="Refused at $([ "$fault" = "$refusal" ] && echo start || echo reload). With \`${remedy[*]}\`: "
    trial remedied "$@" "${remedy[@]}"
  fi
  if [ -z "$fault" ]; then
    result+="0 of $(with_commas "$answered") lost"
  else
    result+="**Failed**: ${fault%%$'\n'*}${lost:+; $lost of $(with_commas $((answered + lost))) lost}"
  fi
  printf '%-18s %-8s %3s s  %s\n' "$name" "$sharing" $SECONDS "${result//\*/}"
  { cat complaints && if [ -n "$fault" ]; then echo "$fault" && cat log; fi; } | sed 's/^/    /'
  if [ -n "$table" ]; then table_row "$title" "$result" "$@" | put_row; fi
  [ -z "$fault" ]
}
