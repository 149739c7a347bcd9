import { createHash } from 'node:crypto';
import type { Properties } from '../api/fields.ts';
import type { Vm } from '../world.ts';
import { drivesOf, isCloudInit } from './drives.ts';
import { optionsOf } from './keys.ts';
import { nicsOf } from './nics.ts';
import { sshKeysOf } from './settings.ts';

const document = (lines: (string | false | undefined)[]): string => `${lines.filter(Boolean).join('\n')}\n`;

export function userDataOf(config: Properties): string {
  const [hostname] = (config.name ?? 'VM').split('.');
  const keys = sshKeysOf(config.sshkeys);
  return document([
    '#cloud-config',
    `hostname: ${hostname}`,
    'manage_etc_hosts: true',
    `fqdn: ${config.searchdomain ? `${hostname}.${config.searchdomain}` : config.name}`,
    config.ciuser && `user: ${config.ciuser}`,
    config.cipassword && `password: ${config.cipassword}`,
    keys.length > 0 && 'ssh_authorized_keys:',
    ...keys.map((key) => `  - ${key}`),
    'chpasswd:\n  expire: False',
    'users:\n  - default',
    config.ciupgrade !== '0' && 'package_upgrade: true',
  ]);
}

function subnetLines({ ip, gw }: Properties): (string | undefined)[] {
  // The API accepts DHCP with a gateway, and the generator then leaves the address out.
  if (!ip?.includes('/')) return [ip === 'dhcp' && !gw ? '      - type: dhcp4' : undefined];
  const [address, bits] = ip.split('/');
  const mask = [0, 8, 16, 24].map((before) => 256 - 2 ** (8 - Math.min(8, Math.max(0, Number(bits) - before))));
  const settings = [`address: '${address}'`, `netmask: '${mask.join('.')}'`, ...(gw ? [`gateway: '${gw}'`] : [])];
  return ['      - type: static', ...settings.map((line) => `        ${line}`)];
}

/** A NIC without its ipconfigN is left out. */
export function networkDataOf(config: Properties): string {
  const interfaces = nicsOf(config).flatMap(([key, { macaddr = '' }]) => {
    const ipconfig = key.replace('net', 'ipconfig');
    if (!config[ipconfig]) return [];
    const head = [
      '    - type: physical',
      `      name: eth${key.slice(3)}`,
      `      mac_address: '${macaddr.toLowerCase()}'`,
    ];
    return [...head, '      subnets:', ...subnetLines(optionsOf(ipconfig, config[ipconfig]))];
  });
  // Only spaces divide these lists, although the API also accepts commas.
  const list = (name: string, words = ''): string[] =>
    words ? [`      ${name}:`, ...words.split(/\s+/).map((word) => `      - '${word}'`)] : [];
  const resolver = [
    '    - type: nameserver',
    ...list('address', config.nameserver),
    ...list('search', config.searchdomain),
  ];
  return document(['version: 1', 'config:', ...interfaces, ...resolver]);
}

/** Any change to the user or network data makes a new instance, whose guest repeats its first boot. */
export function instanceIdOf(config: Properties): string {
  return createHash('sha1').update(userDataOf(config)).update(networkDataOf(config)).digest('hex');
}

/** Rebuilds the drive, without which the cloud-init keys do nothing. */
export function regenerate(vm: Vm): void {
  vm.generated = drivesOf(vm.config).some(([, drive]) => isCloudInit(drive)) ? { ...vm.config } : undefined;
}
