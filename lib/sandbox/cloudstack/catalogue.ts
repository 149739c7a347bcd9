// What the operator provides. It never changes.
import { createHash } from 'node:crypto';

export const ACCOUNT = 'sandbox';
export const GIB = 2 ** 30;

function named(name: string, salt = ''): { id: string; name: string } {
  const digits = createHash('md5').update(`${name}${salt}`).digest('hex');
  return { id: digits.replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'), name };
}

export const PROJECTS = [{ ...named('lab'), projectaccountname: 'PrjAcct-lab-1', state: 'Active' }];

const shared = { ...named('zone-1'), networktype: 'Advanced', securitygroupsenabled: true };
const isolated = { ...named('zone-2'), networktype: 'Advanced', securitygroupsenabled: false };
export const ZONES = [shared, isolated];

export const NETWORKS = [
  {
    ...named('guest'),
    zoneid: shared.id,
    type: 'Shared',
    cidr: '198.18.200.0/24',
    service: [{ name: 'SecurityGroup' }],
  },
  { ...named('private'), zoneid: isolated.id, type: 'Isolated', cidr: '198.18.201.0/24', service: [] },
  { ...named('storage'), zoneid: isolated.id, type: 'Isolated', cidr: '198.18.202.0/24', service: [] },
];

export interface Offering {
  id: string;
  name: string;
  iscustomized: boolean;
  cpunumber?: number;
  cpuspeed?: number;
  memory?: number;
  /** In GiB. Unless it is 0, it overrides what a deployment asks for. */
  rootdisksize: number;
}

function fixed(name: string, cpunumber: number, memory: number, rootdisksize = 0): Offering {
  return { ...named(name), iscustomized: false, cpunumber, cpuspeed: 2000, memory, rootdisksize };
}

export const OFFERINGS: Offering[] = [
  fixed('Small Instance', 1, 2048),
  fixed('Medium Instance', 2, 4096),
  fixed('Large Instance', 4, 8192),
  fixed('Large Instance 50 GB', 4, 8192, 50),
  { ...named('Custom'), iscustomized: true, rootdisksize: 0 },
];

export const TEMPLATES = [
  { ...named('Ubuntu 24.04'), isready: true, size: 3.5 * GIB },
  { ...named('Ubuntu 24.04 Minimal'), isready: false, size: 3.5 * GIB },
  { ...named('Debian 12', 'old'), isready: true, size: 2 * GIB },
  { ...named('Debian 12', 'new'), isready: true, size: 3 * GIB },
];
