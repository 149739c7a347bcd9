// Mistakes in the variables that site.yaml's roles declare. A new variable is misspelt and mistyped with no edit here.
import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { ROOT } from '../../support/ichor.ts';
import { setting, soundInventory, varsOf, widenedAfter } from './inventory.ts';

function optionsOf(role) {
  const read = (name) => {
    const file = join(ROOT, 'playbooks/roles', role, 'meta', name);
    return existsSync(file) ? parse(readFileSync(file, 'utf8')) : undefined;
  };
  const inherited = (read('main.yaml')?.dependencies ?? []).map(optionsOf);
  return Object.assign({}, ...inherited, read('argument_specs.yaml')?.argument_specs.main.options);
}

const DECLARED = optionsOf('ichor.talos_settings');
const SOUND = soundInventory();

const OF_ITS_TYPE = { str: 'text', int: 1, float: 30, bool: true, list: [], dict: {}, raw: [] };
const OF_ANOTHER_TYPE = {
  str: ['a', 'b'],
  int: 'two',
  float: 'soon',
  bool: 'maybe',
  list: { a: 1 },
  dict: 'a',
  raw: true,
};

/** --sandbox replaces these, so that no value of theirs can lead a run anywhere. */
const CONNECTION = /^(proxmox_(?!node|maintenance|lost|extra)|guest_proxy|talos_factory_url|helm_charts_mirror)/;

const WRONG_UNITS = {
  vm_memory: ['8T', 8, '8M', '8000G', 8_589_934_592],
  vm_os_disk: [32768, 40960, '40M', '40T'],
  vm_data_disk: [81920, '80M', '80T'],
  vm_cores: [4000],
  talos_timeout: ['10m'],
};

const nic = (options) => ({ networks: { net0: options } });
const disk = (options) => ({ disks: { scsi0: options } });

const WRONG_VALUES = {
  cluster_name: ['homelab2', 'Home Lab'],
  talos_version: ['v1.21.1', 'v1.12.10', 'v1.9.1', '1.12'],
  kubernetes_version: ['v1.53.0', 'v1.3.5', 'v1.33.0'],
  proxmox_node: ['pve9', 'pve2'],
  vm_cores: [400, 0],
  vm_memory: ['512M', '1G'],
  vm_storage: ['local-lvn', 'local', 'small'],
  vm_data_storage: ['small'],
  vm_os_disk: ['4G'],
  iso_storage: ['local-lvm'],
  vm_bridge: ['vmbr1', 'vmbr9', 'bare', 'staged'],
  vm_vlan: [21, 1, 0, 5000],
  gateway: ['192.0.2.100', '198.18.0.1', '192.0.2.11', '192.0.2'],
  nameservers: [['192.0.2.300']],
  cluster_vip: ['192.0.2.11', '192.0.2.21', '192.0.2.1', '192.0.2.100', '198.18.0.10', '192.0.2.10/24'],
  cluster_endpoint: ['https://192.0.2.99:6443', 'https://192.0.2.10:6444', '192.0.2.10'],
  ip: ['192.0.2.112/24', '192.0.2.12', '192.0.2.12/32', '198.18.0.12/24', '192.0.2.10/24', '192.0.2.1/24'],
  vmid: [12, 1120],
  talos_data_mount: ['/var', 'data'],
  talos_extensions: [['siderolabs/iscsi-tool']],
  talos_image: [{ platform: 'metal' }, { secureboot: true }],
  talos_start_afresh: [true],
  talos_recover_from: ['missing.db'],
  vm_overrides: [
    ...[{ options: { startup: 'order=1' } }, { cpu: 'kvm64' }, { boot: ['ide2'] }],
    ...[{ mtu: 9000 }, { link_down: true }, { trunks: [30] }, { firewall: true }].map(nic),
    ...[{ bridge: 'bare', trunks: [30] }, { mac: 'BC:24:11:00:00:01' }].map(nic),
    disk({ aio: 'native', cache: 'writeback' }),
    ...[{ cpu: 'hots' }, { machine: 'pc-q35-99.0' }, { bios: 'seabios' }],
    ...[{ options: { vcpus: 8 } }, { options: { hotplug: 'memory' } }],
    ...[{ state: 'stopped' }, { state: 'absent' }, { disks: { scsi0: null } }, { networks: { net0: null } }],
  ],
};

/** Where the sound inventory has a variable, or else where one would write it. */
const scopeOf = (name) => (name in varsOf(SOUND, 'talos-02') ? 'talos-02' : 'all');

/** Two neighbours change places, and a letter is left out. */
function typosOf(stem) {
  const at = [...stem].findLastIndex((letter, index) => index > 0 && letter !== stem[index - 1]);
  const middle = Math.floor(stem.length / 2);
  const swapped = stem.slice(0, at - 1) + stem[at] + stem[at - 1] + stem.slice(at + 1);
  return stem.length > 4 ? [swapped, stem.slice(0, middle) + stem.slice(middle + 1)] : [swapped];
}

function misspellings(declared, { type }) {
  const [stem, name] = [declared.replace('_*', ''), declared.replace('*', 'own')];
  return typosOf(stem).map((typo) => ({
    kind: 'misspelt',
    title: `${name} as ${name.replace(stem, typo)}`,
    mustBeRefused: true,
    edit(inventory) {
      const vars = varsOf(inventory, scopeOf(name));
      vars[name.replace(stem, typo)] = vars[name] ?? OF_ITS_TYPE[type];
      delete vars[name];
    },
  }));
}

function valuesFrom(kind, table) {
  return Object.entries(table).flatMap(([name, values]) => {
    assert.ok(name in DECLARED, `${name} is not declared`);
    return widenedAfter(name === 'vm_overrides' ? 6 : 1, values, (value) => setting(kind, scopeOf(name), name, value));
  });
}

function mistyped(declared, { type }) {
  const name = declared.replace('*', 'own');
  return CONNECTION.test(name) ? [] : [setting('wrong type', scopeOf(name), name, OF_ANOTHER_TYPE[type])];
}

export const variableMistakes = () => [
  ...Object.entries(DECLARED).flatMap((option) => [...misspellings(...option), ...mistyped(...option)]),
  ...valuesFrom('wrong unit', WRONG_UNITS),
  ...valuesFrom('wrong value', WRONG_VALUES),
  ...widenedAfter(1, ['controlplane', 'talos-01'], (scope) => [
    setting('wrong value', scope, 'vm_vlan', 21),
    setting('wrong value', scope, 'vm_memory', '1G'),
  ]),
];
