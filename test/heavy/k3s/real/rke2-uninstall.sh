#!/bin/sh
root=$(echo "$HOME"/root*)
for unit in rke2-server rke2-agent; do systemctl disable --now "$unit"; done
rm -r "$root/var/lib/rancher/rke2" "$root"/usr/local/bin/rke2* "$root"/usr/local/lib/systemd/system/rke2-*
rm -f "$root"/etc/systemd/system/rke2-*
