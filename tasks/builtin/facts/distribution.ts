// What the host runs, in Ansible's names for it.

import type { Vars } from '../../../lib/sdk/index.ts';
import { type Survey, settingsIn } from './survey.ts';

/** By the ID in os-release: the distribution, and its family. */
const KNOWN: Record<string, [string, string]> = {
  debian: ['Debian', 'Debian'],
  raspbian: ['Debian', 'Debian'],
  ubuntu: ['Ubuntu', 'Debian'],
  rhel: ['RedHat', 'RedHat'],
  centos: ['CentOS', 'RedHat'],
  rocky: ['Rocky', 'RedHat'],
  almalinux: ['AlmaLinux', 'RedHat'],
  fedora: ['Fedora', 'RedHat'],
  alpine: ['Alpine', 'Alpine'],
  'opensuse-leap': ['openSUSE Leap', 'Suse'],
};

const MANAGERS: Record<string, [path: string, name: string][]> = {
  Debian: [['/usr/bin/apt-get', 'apt']],
  RedHat: [
    ['/usr/bin/dnf5', 'dnf5'],
    ['/usr/bin/dnf', 'dnf'],
    ['/usr/bin/yum', 'yum'],
  ],
  Alpine: [['/sbin/apk', 'apk']],
  Suse: [['/usr/bin/zypper', 'zypper']],
};

function serviceManager({ file, has }: Survey): string {
  const first = file('/proc/1/comm') ?? 'init';
  if (first !== 'init' && !first.endsWith('sh')) return first === 'openrc-init' ? 'openrc' : first;
  if (has('/run/systemd/system')) return 'systemd';
  return has('/sbin/openrc') ? 'openrc' : has('/etc/init.d') ? 'sysvinit' : 'service';
}

function lsbOf({ lsb, file }: Survey): Vars {
  const [said, kept] = [settingsIn(lsb), settingsIn(file('/etc/lsb-release'))];
  const release = said.Release ?? kept.DISTRIB_RELEASE;
  if (release === undefined) return {};
  const [id, description, codename] = [
    said['Distributor ID'] ?? kept.DISTRIB_ID,
    said.Description ?? kept.DISTRIB_DESCRIPTION,
    said.Codename ?? kept.DISTRIB_CODENAME,
  ];
  return { id, description, release, codename, major_release: release.split('.')[0] };
}

/** Undefined for a distribution whose facts we do not know to be Ansible's. */
export function distributionFacts(seen: Survey): Vars | undefined {
  const release = settingsIn(seen.file('/etc/os-release') ?? seen.file('/usr/lib/os-release'));
  const id = release.ID ?? '';
  if (!Object.hasOwn(KNOWN, id)) return undefined;
  const [distribution, family = ''] = KNOWN[id] ?? [];
  const point =
    id === 'debian'
      ? /^\d+\.\d+$/.exec(seen.file('/etc/debian_version') ?? '')
      : id === 'centos' && /\d+\.\d+/.exec(seen.file('/etc/redhat-release') ?? '');
  const version = (point ? point[0] : release.VERSION_ID) ?? 'NA';
  const [major, minor] = version.split('.');
  const codename =
    release.VERSION_CODENAME ?? /\((.*)\)/.exec(release.VERSION ?? '')?.[1] ?? (family === 'Suse' ? minor : undefined);
  const isStream = release.NAME === 'CentOS Stream';
  return {
    distribution,
    os_family: family,
    distribution_version: version,
    distribution_major_version: major,
    ...(id === 'debian' && minor !== undefined && { distribution_minor_version: minor }),
    distribution_release: isStream ? 'Stream' : (codename ?? 'NA'),
    pkg_mgr: MANAGERS[family]?.find(([path]) => seen.has(path))?.[1] ?? 'unknown',
  };
}

export const managerFacts = (seen: Survey): Vars => ({ service_mgr: serviceManager(seen), lsb: lsbOf(seen) });
