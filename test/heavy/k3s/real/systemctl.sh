#!/bin/sh
# Stands in for systemctl. The host's root is $HOME/root*, and $HOME/systemd holds the units' states.
root=$(echo "$HOME"/root*) state=$HOME/systemd
mkdir -p "$state"
echo "$*" >> "$state/calls"
for unit; do :; done

known() { [ -e "$state/$unit.service" ] || { echo "Unit $unit.service not found." >&2; exit 5; }; }

case $1 in
  daemon-reload)
    rm -f "$state"/*.service
    for file in "$root"/usr/local/lib/systemd/system/*.service "$root"/etc/systemd/system/*.service; do
      if [ -e "$file" ]; then cp "$file" "$state"; fi
    done ;;
  is-active) cat "$state/$unit.state" 2>/dev/null || echo inactive; grep -qsx active "$state/$unit.state" ;;
  is-enabled) [ -e "$state/$unit.enabled" ] && echo enabled ;;
  enable) known; touch "$state/$unit.enabled" ;;
  disable) known; rm -f "$state/$unit.enabled" "$state/$unit.state" ;;
  stop | kill) known; rm -f "$state/$unit.state" ;;
  start)
    known
    [ "$2" = --no-block ] || { echo 'this could block for ever' >&2; exit 1; }
    set -- $(sed -n 's/^ExecStart=//p' "$state/$unit.service")
    if "$root$1" "$2" > "$state/journal" 2>&1; then echo active; else echo activating; fi > "$state/$unit.state" ;;
  *) echo "Unknown command verb $1" >&2; exit 1 ;;
esac
