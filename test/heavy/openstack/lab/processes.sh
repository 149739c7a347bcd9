# Starts and stops the lab's processes.

# Kernel start time of a live pid. Stored with the pid, so a recycled pid is never signalled.
started_at() {
  local stat fields
  stat=$(cat "/proc/$1/stat" 2>/dev/null) || return 1
  read -ra fields <<<"${stat##*) }"
  [[ ${fields[0]} != Z ]] && echo "${fields[19]}"
}

alive() { # PIDFILE
  local pid since
  [[ -f $1 ]] && read -r pid since <"$1" && [[ $(started_at "$pid") == "$since" ]]
}

# Run a command in the background with a clean environment (no proxies, no OS_*).
spawn() { # NAME COMMAND...
  local name=$1; shift
  env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME="$DIR" LANG=C.UTF-8 TMPDIR="$DIR/data" \
    EVENTLET_NO_GREENDNS=yes OPENBLAS_NUM_THREADS=1 PYTHONWARNINGS=ignore \
    LB_DELAY="${OPENSTACK_LAB_LB_DELAY:-1}" \
    setsid "$@" </dev/null >>"$DIR/log/$name.log" 2>&1 &
  echo "$! $(started_at $!)" >"$DIR/run/$name.pid"
  disown
}

await() { # NAME COMMAND...: poll until COMMAND succeeds; give up if process NAME dies
  local name=$1 deadline=$((SECONDS + 300)); shift
  until "$@" >/dev/null 2>&1; do
    if ! alive "$DIR/run/$name.pid" || ((SECONDS > deadline)); then
      tail -n 20 "$DIR/log/$name.log" >&2
      die "$name did not come up; see $DIR/log/$name.log"
    fi
    sleep 0.3
  done
}

# The data is disposable, so there is nothing to shut down gracefully.
stop_all() {
  local file pid
  for file in "$DIR"/run/*.pid; do
    if alive "$file"; then
      read -r pid _ <"$file"
      kill -KILL -- "-$pid" 2>/dev/null || true # spawn made it a process group leader
      while alive "$file"; do sleep 0.1; done
    fi
    rm -f "$file"
  done
}
