import { hotplugs, NIC_SLOT, type Owner, parseNic, printDevice, slotsOf } from '../model.ts';
import { derivedMac } from '../ownership.ts';
import type { Nic } from '../params/devices.ts';
import { type Properties, patched, wireProperties } from '../properties.ts';
import { type Comparison, type Edit, propertyEdits } from './edit.ts';

const DEFAULTS: Properties = { firewall: '0', link_down: '0' };

/** Proxmox would pull the NIC out of the running guest to change any other property. */
const LIVE = ['bridge', 'tag', 'trunks', 'firewall', 'rate', 'link_down'];

function nicProperties({ trunks, ...nic }: Nic): Record<string, string | null> {
  return wireProperties({ ...nic, trunks: trunks === null ? null : trunks?.join(';') });
}

export function newNic(owner: Owner, name: string, slot: string, nic: Nic, base: Properties = {}): string {
  const defaults = { model: 'virtio', macaddr: derivedMac(owner, name, slot), bridge: 'vmbr0' };
  return printDevice(slot, patched({ ...defaults, ...base }, nicProperties(nic)));
}

function nicEdits({ params, vm, owner, fresh }: Comparison, key: string, nic: Nic | null): Edit[] {
  const present = vm.config[key];
  if (nic === null) {
    if (present === undefined) return [];
    return [{ action: 'delete', field: key, from: present, live: false, step: { kind: 'set', key, value: null } }];
  }
  const waiting = vm.pending[key];
  if (present === undefined) {
    const value = newNic(owner, params.name, key, nic, parseNic(waiting ?? ''));
    const live = hotplugs(vm.config, 'network') && waiting === undefined;
    return [{ action: 'create', field: key, to: value, live, step: { kind: 'set', key, value } }];
  }

  const base = parseNic(present);
  const cloned = fresh && !vm.running ? { macaddr: derivedMac(owner, params.name, key) } : undefined;
  const wanted = { ...cloned, ...nicProperties(nic) };
  const isLive = (property: string): boolean => base.bridge !== undefined && LIVE.includes(property);
  return propertyEdits(key, base, wanted, {
    defaults: DEFAULTS,
    pending: waiting ? parseNic(waiting) : undefined,
    isLive,
  });
}

export function networkEdits(comparison: Comparison): Edit[] {
  const { params, vm, fresh } = comparison;
  // A clone's inherited NICs get their lasting MACs too.
  const inherited = fresh ? slotsOf(vm.config, NIC_SLOT).map((slot): [string, Nic] => [slot, {}]) : [];
  return Object.entries({ ...Object.fromEntries(inherited), ...params.networks })
    .flatMap(([slot, nic]) => nicEdits(comparison, slot, nic))
    .map((edit) => ({ ...edit, under: 'networks' }));
}
