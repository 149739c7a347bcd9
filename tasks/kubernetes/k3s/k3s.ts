import { sh } from '../../../lib/clients/host/index.ts';
import type { Distribution, Role } from './distribution.ts';

const UNITS = { server: 'k3s', agent: 'k3s-agent' };

/** No flags, so that config.yaml alone says how k3s runs. */
function unitFile(role: Role): string {
  return `[Unit]
Description=k3s ${role}
Wants=network-online.target
After=network-online.target

[Service]
Type=notify
EnvironmentFile=-/etc/default/%N
EnvironmentFile=-/etc/systemd/system/%N.service.env
ExecStartPre=-/sbin/modprobe br_netfilter
ExecStartPre=-/sbin/modprobe overlay
ExecStart=/usr/local/bin/k3s ${role}
# Pods outlive a restart of k3s.
KillMode=process
Delegate=yes
LimitNOFILE=1048576
LimitNPROC=infinity
LimitCORE=infinity
TasksMax=infinity
TimeoutStartSec=0
Restart=always
RestartSec=5s

[Install]
WantedBy=multi-user.target
`;
}

// k3s's own installer is not used: it has no published checksum, and verifies nothing when offline.
const installScript = (role: Role): string => sh`
bin="$root/usr/local/bin" units="$root/etc/systemd/system"
mkdir -p "$bin" "$units"
cp "$file" "$bin/.k3s.new"
chmod 755 "$bin/.k3s.new"
mv -f "$bin/.k3s.new" "$bin/k3s"
for tool in kubectl crictl ctr; do
  if [ ! -e "$bin/$tool" ] && ! command -v "$tool" >/dev/null; then ln -sf k3s "$bin/$tool"; fi
done
printf %s ${unitFile(role)} > "$units/"${UNITS[role]}.service
`;

const uninstallScript = (role: Role): string => sh`
bin="$root/usr/local/bin" unit=${UNITS[role]}
if [ -x "$bin/$unit-uninstall.sh" ]; then exec "$bin/$unit-uninstall.sh"; fi
if [ -e "$root/etc/systemd/system/$unit.service" ]; then systemctl disable --now "$unit"; fi
systemctl kill --signal=KILL "$unit" 2>/dev/null || :
systemctl stop kubepods.slice 2>/dev/null || :
# A pod's volume may be a share that outlives the node. Nothing is erased until all of them are unmounted.
mounts=$(sort -r -k 2 "$root/proc/self/mounts")
printf '%s\\n' "$mounts" | while read -r _ place _; do
  case "$place" in
    "$root"/run/k3s/* | "$root"/run/netns/cni-* | "$root"/var/lib/kubelet/* | "$root"/var/lib/rancher/k3s/*) umount "$place" || exit 1 ;;
  esac
done
for link in cni0 flannel.1 flannel-v6.1 flannel-wg; do ip link delete "$link" 2>/dev/null || :; done
rm -rf --one-file-system "$root/var/lib/rancher/k3s" "$root/var/lib/kubelet" "$root/var/lib/cni" "$root/run/k3s" "$root/run/flannel"
for tool in kubectl crictl ctr; do
  if [ "$(readlink "$bin/$tool")" = k3s ]; then rm -f "$bin/$tool"; fi
done
rm -f "$bin/k3s" "$root/etc/systemd/system/$unit.service" "$root/etc/systemd/system/$unit.service.env"
systemctl daemon-reload
`;

export const K3S: Distribution = {
  name: 'k3s',
  title: 'k3s',
  exampleVersion: 'v1.35.3+k3s1',
  versionSuffix: 'k3s',
  releases: 'https://github.com/k3s-io/k3s/releases/download',
  programFile: (architecture) => (architecture === 'amd64' ? 'k3s' : `k3s-${architecture}`),
  imagesFile: (architecture) => `k3s-airgap-images-${architecture}.tar.zst`,
  programPaths: ['/usr/local/bin/k3s'],
  units: UNITS,
  founding: { 'cluster-init': true },
  installScript,
  uninstallScript,
};
