// All that the facts are made of, in one round trip.
import type { HostReader } from '../../../lib/clients/host/index.ts';
import { expandedPath } from '../../../lib/clients/host/index.ts';
import { remember } from '../../../lib/common/values.ts';
import { AS_ADMINISTRATOR, linesOf } from '../support/command.ts';

/** Small files, which are read whole. */
const FILES = `/etc/os-release /usr/lib/os-release /etc/debian_version /etc/redhat-release /etc/lsb-release /etc/machine-id
  /etc/resolv.conf /etc/ssh/ssh_host_*_key.pub /proc/1/comm /proc/cmdline /proc/loadavg /proc/meminfo /proc/uptime
  /proc/sys/crypto/fips_enabled /sys/fs/selinux/enforce /sys/devices/virtual/dmi/id/bios_* /sys/devices/virtual/dmi/id/board_*
  /sys/devices/virtual/dmi/id/chassis_* /sys/devices/virtual/dmi/id/product_* /sys/devices/virtual/dmi/id/sys_vendor`;

const MARKERS = `/run/systemd/system /sbin/openrc /etc/init.d /sys/kernel/security/apparmor /dev/kvm /usr/bin/dnf5 /usr/bin/dnf
  /usr/bin/yum /usr/bin/apt-get /usr/bin/zypper /sbin/apk`;

const words = (list: string): string => list.split(/\s+/).join(' ');

const PARTS = {
  // Before anything is added to it.
  env: 'env -0 | tr "\\000" "\\001"',
  files: `${AS_ADMINISTRATOR}grep -Hs '' ${words(FILES)}`,
  markers: `for p in ${words(MARKERS)}; do [ ! -e $p ] || echo $p; done`,
  uname: 'uname -snrm; uname -v; getconf LONG_BIT',
  date: "date '+%s %N %z %Z'",
  user: `id -ru; id -u; id -rg; id -g; getent passwd "\${LOGNAME:-\${USER:-$(id -u)}}"`,
  // As Python does it: from the name to an address, and back.
  names: 'set -- $(timeout $limit getent ahosts "$(uname -n)"); [ -z "$1" ] || timeout $limit getent hosts "$1"',
  cpu: "nproc; grep -E '^(processor|physical id|cpu cores|siblings)' /proc/cpuinfo",
  addresses: 'ip -j -d address',
  // These only ask the kernel which way it would take. Nothing is sent.
  route4: 'ip -j -4 route get 8.8.8.8',
  route6: 'ip -j -6 route get 2404:6800:400a:800::1012',
  virtual: 'systemd-detect-virt',
  lsb: 'lsb_release -a',
  local: String.raw`for f in "$folder"/*.fact; do [ -f "$f" ] || continue; printf '\001%s\n' "$f"; if [ -x "$f" ]; then "$f"; else cat "$f"; fi; done`,
};

export type Survey = Record<keyof typeof PARTS, string> & {
  /** Undefined if it is missing, empty or not to be read. */
  file(path: string): string | undefined;
  has(path: string): boolean;
};

export async function survey(host: HostReader, localFolder: string, seconds: number): Promise<Survey> {
  const parts = Object.values(PARTS).join("\nprintf '\\0'\n");
  const script = `folder=${expandedPath(localFolder)} limit=${Math.ceil(seconds)}\n{\n${parts}\n} 2>/dev/null < /dev/null; :`;
  const answers = (await host.output('gather facts', script, { timeoutMs: (60 + 2 * seconds) * 1000 })).split('\0');
  const said = Object.fromEntries(Object.keys(PARTS).map((name, index) => [name, answers[index] ?? ''])) as Record<
    keyof typeof PARTS,
    string
  >;
  const files = new Map<string, string[]>();
  for (const [, path = '', line = ''] of said.files.matchAll(/^([^:\n]+):(.*)$/gm))
    remember(files, path, () => []).push(line);
  return {
    ...said,
    file: (path) => files.get(path)?.join('\n').trim() || undefined,
    has: (path) => linesOf(said.markers).includes(path),
  };
}

/** The values of lines such as `NAME="Debian"` or `MemTotal: 4 kB`. */
export function settingsIn(text = ''): Record<string, string> {
  return Object.fromEntries(
    [...text.matchAll(/^([\w ]+)[=:]\s*(["']?)(.*?)\2$/gm)].map(([, name = '', , value = '']) => [name, value]),
  );
}
