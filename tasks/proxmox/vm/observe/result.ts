import { type Change, UNKNOWN, type Vars } from '../../../../lib/sdk/index.ts';
import { NIC_SLOT, parseNic, slotsOf, uuidOf } from '../model.ts';
import { derivedMac } from '../ownership.ts';
import type { VmParams } from '../params/vm.ts';
import { addressSlot } from './address.ts';
import type { Observed } from './observe.ts';

/** The MAC of each NIC, once the unapplied changes are made. */
function macsOf(params: VmParams, { owner, found, source }: Observed, unapplied: readonly Change[]): Vars {
  const config = found?.vm.config ?? source?.config ?? {};
  const isNew = (slot: string): boolean =>
    !found || unapplied.some(({ field }) => field === slot || field === `${slot}.macaddr`);
  const slots = slotsOf({ ...config, ...params.networks }, NIC_SLOT).filter((slot) =>
    isNew(slot) ? params.networks[slot] !== null : slot in config,
  );
  const macOf = (slot: string): string | undefined =>
    isNew(slot)
      ? (params.networks[slot]?.macaddr ?? derivedMac(owner, params.name, slot))
      : parseNic(config[slot] ?? '').macaddr;
  return Object.fromEntries(slots.map((slot) => [slot, macOf(slot)?.toUpperCase()]));
}

function addressOf(params: VmParams, { found, address }: Observed, unapplied: readonly Change[]): unknown {
  // Without an address, no other task can touch a VM whose adoption is held.
  if (!found || found.standing === 'unfinished' || unapplied.some(({ risk }) => risk === 'adopt')) return UNKNOWN;
  if (unapplied.some(({ field, to }) => field === 'state' && to === 'running')) return UNKNOWN;
  // The guards of a restart must reach the machine where it is now.
  if (address !== null && unapplied.some(({ risk }) => risk === 'restart')) return address;
  const slot = addressSlot(params, found.vm) ?? 'net\\d+';
  const decisive = new RegExp(
    `^(agent|${slot}(\\.(bridge|tag|macaddr|link_down))?|cloud_init\\.(drive|${slot.replace('net', 'ipconfig')}))$`,
  );
  return unapplied.some(({ field = '' }) => decisive.test(field)) ? UNKNOWN : address;
}

export function resultOf(params: VmParams, observed: Observed, unapplied: readonly Change[]): Vars {
  const { name } = params;
  const { found, node, stranded, wanted } = observed;
  const parked = params.state === 'stopped';
  if (stranded) {
    const macs = macsOf(params, observed, unapplied);
    return {
      name,
      exists: true,
      vmid: stranded.vmid,
      node,
      status: 'stopped',
      parked,
      uuid: null,
      macs,
      address: null,
    };
  }
  if (!found && unapplied.length === 0) {
    return {
      name,
      exists: false,
      vmid: null,
      node: null,
      status: 'absent',
      parked,
      uuid: null,
      macs: {},
      address: null,
    };
  }
  const removal = unapplied.some(({ action, field }) => action === 'delete' && field === undefined);
  const powerChanges = !found || removal || unapplied.some(({ field }) => field === 'state');
  return {
    name,
    exists: found !== undefined,
    vmid: found?.vm.vmid ?? wanted.vmid ?? UNKNOWN,
    node,
    status: powerChanges ? UNKNOWN : found.vm.running ? 'running' : 'stopped',
    parked,
    uuid: !found || found.standing === 'unfinished' ? UNKNOWN : (uuidOf(found.vm.config) ?? null),
    macs: macsOf(params, observed, unapplied),
    address: removal ? UNKNOWN : addressOf(params, observed, unapplied),
  };
}
