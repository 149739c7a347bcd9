import { SocketAddress } from 'node:net';
import { listBridges, type ProxmoxReader } from '../../../../lib/clients/proxmox/index.ts';
import { IchorError, NotYet } from '../../../../lib/sdk/index.ts';
import {
  type Config,
  cloudInitSlot,
  labelOf,
  NIC_SLOT,
  type Owner,
  parseNic,
  slotsOf,
  tagsOf,
  type Vm,
} from '../model.ts';
import { otherMark } from '../ownership.ts';
import { isCidr } from '../params/cloud-init.ts';
import { parseProperties, sameValue } from '../properties.ts';
import { runState } from '../run-state.ts';
import { listVms } from './list.ts';
import { readConfig } from './read.ts';
import type { Prospect } from './startable.ts';

const READS_AT_ONCE = 8;

/** A static address on one network. */
interface Claim {
  address: string;
  bridge: string;
  vlan: string | undefined;
}

type Holder = Pick<Vm, 'vmid' | 'node' | 'running' | 'config'>;

function claimsOf(config: Config): Claim[] {
  if (cloudInitSlot(config) === undefined) return [];
  return slotsOf(config, NIC_SLOT).flatMap((slot) => {
    const { bridge, tag: vlan, link_down } = parseNic(config[slot] ?? '');
    if (bridge === undefined || sameValue(link_down, '1')) return [];
    const { ip = '', ip6 = '' } = parseProperties(config[slot.replace('net', 'ipconfig')] ?? '');
    return [ip, ip6]
      .filter((cidr) => isCidr(cidr))
      .map((cidr) => {
        // IPv6 has many spellings for one address.
        const family = isCidr(cidr, 6) ? 'ipv6' : 'ipv4';
        return { address: new SocketAddress({ address: cidr.split('/')[0], family }).address, bridge, vlan };
      });
  });
}

const has = (config: Config, { address, bridge, vlan }: Claim): boolean =>
  claimsOf(config).some((one) => one.address === address && one.bridge === bridge && one.vlan === vlan);

const shown = ({ address, bridge, vlan }: Claim): string => `${address} on ${bridge}${vlan ? `, VLAN ${vlan}` : ''}`;

/** Every VM that the identity may see and that can run, read once for all hosts. */
export function listHolders(pve: ProxmoxReader): Promise<Holder[]> {
  return pve.ctx.cached(`proxmox address holders ${pve.server} ${pve.identity}`, async () => {
    const state = await runState(pve);
    const vms = (await listVms(pve)).filter(({ template, offline }) => !template && !offline);
    const holders = vms.map(async ({ vmid, node, status }): Promise<Holder[]> => {
      try {
        const { config } = await state.inTurn('configs', READS_AT_ONCE, () => readConfig(pve, { vmid, node }));
        return [{ vmid, node, running: status === 'running', config }];
      } catch (error) {
        if (error instanceof NotYet) return [];
        throw error;
      }
    });
    return (await Promise.all(holders)).flat();
  });
}

/** A bridge with an address and no port is a network inside its node, whatever other nodes call theirs. */
async function staysInNode(pve: ProxmoxReader, node: string, name: string): Promise<boolean> {
  const bridge = (await listBridges(pve, node)).find((one) => one.name === name);
  return bridge?.type === 'bridge' && bridge.ports.length === 0 && bridge.cidr !== undefined;
}

/** In a dry run, the VM that takes an address first never shows as its holder. */
async function claimInDryRun(pve: ProxmoxReader, { name, node }: Prospect, claim: Claim): Promise<void> {
  const takers = await pve.ctx.cached(`proxmox address takers ${pve.server}`, async () => new Map<string, string>());
  const key = `${shown(claim)} ${(await staysInNode(pve, node, claim.bridge)) ? node : ''}`;
  const rival = takers.get(key) ?? name;
  takers.set(key, rival);
  if (rival === name) return;
  throw new IchorError(`${[rival, name].sort().join(' and ')} would both take ${shown(claim)}`, {
    hint: 'Give each an address of its own.',
  });
}

function nextStep(name: string, { config }: Holder, owner: Owner): string {
  const tags = tagsOf(config);
  if (tags.includes(owner.mark)) {
    const removal = `If ${config.name} has left the inventory, remove it first, with --tags prune --allow destroy=${config.name}.`;
    return `Give ${name} a free address. ${removal} To swap addresses, move one VM to a free address in a run of its own.`;
  }
  const mark = otherMark(tags, owner);
  const whose = mark === undefined ? '' : ` That VM belongs to another cluster (${mark}).`;
  return `Give ${name} a free address, or shut that VM down and turn off its start at boot.${whose}`;
}

/**
 * Throws if the VM, which is to run with `prospect.config`, would take a static address from another. `present` is the
 * VM as it is, if it exists. Other VMs are read only if it takes an address that it does not use now.
 */
export async function requireFreeAddresses(
  pve: ProxmoxReader,
  prospect: Prospect,
  owner: Owner,
  present: Vm | undefined,
): Promise<void> {
  const { name, node, config } = prospect;
  for (const claim of claimsOf(config)) {
    const isNew = !present || !has(present.config, claim);
    if (!isNew && present.running) continue;
    for (const holder of await listHolders(pve)) {
      if (holder.vmid === present?.vmid || !has(holder.config, claim)) continue;
      if (holder.node !== node && (await staysInNode(pve, node, claim.bridge))) continue;
      const clash = `${name} would take ${shown(claim)}, which is the address of ${labelOf(holder)}`;
      const hint = nextStep(name, holder, owner);
      if (holder.running) throw new IchorError(clash, { hint });
      // A stopped twin must not keep a VM from coming back to the address that it had.
      if (isNew && sameValue(holder.config.onboot, '1')) {
        throw new IchorError(`${clash}. That VM is stopped, but starts with its node`, { hint });
      }
      pve.ctx.warn(`${clash}. That VM is stopped, and must stay so.`);
    }
    if (pve.ctx.check) await claimInDryRun(pve, prospect, claim);
  }
}
