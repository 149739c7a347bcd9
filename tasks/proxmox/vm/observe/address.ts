import { BlockList, isIP } from 'node:net';
import * as z from 'zod';
import { fileLocator } from '../../../../lib/clients/locator.ts';
import { looseNumber, ProxmoxError, type ProxmoxReader, proxmoxReader } from '../../../../lib/clients/proxmox/index.ts';
import { IchorError, NotYet } from '../../../../lib/sdk/index.ts';
import { cloudInitSlot, labelOf, NIC_SLOT, parseNic, slotsOf, type Vm } from '../model.ts';
import type { VmParams } from '../params/vm.ts';
import { parseProperties, sameValue } from '../properties.ts';
import { runState } from '../run-state.ts';
import { vmPath } from './read.ts';

const NEVER_AN_ADDRESS = ['0.0.0.0/8', '127.0.0.0/8', '169.254.0.0/16', '::/127', 'fe80::/10'];
/** SLAAC is quicker than DHCP, so an IPv6 address alone is not taken at once. */
const IPV4_GRACE_MS = 10_000;

const agentReply = z.object({
  result: z
    .array(
      z.object({
        'hardware-address': z.string().optional(),
        'ip-addresses': z.array(z.object({ 'ip-address': z.string(), prefix: looseNumber.optional() })).default([]),
      }),
    )
    // An agent that forbids the command answers with an error in its place.
    .catch([]),
});

interface Source {
  vm: Vm;
  slot: string;
  mac: string;
  /** The address that is declared, or that cloud-init gives. */
  fixed: string | undefined;
  hasAgent: boolean;
  ignored: readonly string[];
}

export function addressSlot(params: VmParams, vm: Vm): string | undefined {
  return params.address_from ?? slotsOf(vm.config, NIC_SLOT)[0];
}

function sourceOf(params: VmParams, vm: Vm): Source | undefined {
  const { config } = vm;
  const slot = addressSlot(params, vm) ?? '';
  const mac = parseNic(config[slot] ?? '').macaddr;
  if (mac === undefined) return undefined;
  const { ip, ip6 } = parseProperties((cloudInitSlot(config) && config[slot.replace('net', 'ipconfig')]) ?? '');
  const [address = ''] = (params.address ?? ip ?? ip6 ?? '').split('/');
  const hasAgent = vm.running && sameValue(parseProperties(config.agent ?? '', 'enabled').enabled, '1');
  const fixed = /[.:]/.test(address) && isIP(address) ? address : undefined;
  return { vm, slot, mac, fixed, hasAgent, ignored: params.ignore_addresses };
}

const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIP(address) === 6 ? 'ipv6' : 'ipv4');

/** The NIC's usable addresses, best first. */
function usable({ result }: z.output<typeof agentReply>, { mac, fixed, ignored }: Source): string[] {
  const blocked = new BlockList();
  for (const [address = '', prefix] of [...NEVER_AN_ADDRESS, ...ignored].map((range) => range.split('/'))) {
    if (prefix === undefined) blocked.addAddress(address, familyOf(address));
    else blocked.addSubnet(address, Number(prefix), familyOf(address));
  }
  // A floating address is as a rule added alone, with no network around it.
  const rank = (address: string, prefix?: number): number =>
    address === fixed ? 0 : (isIP(address) === 4 ? 1 : 3) + Number(prefix === (isIP(address) === 4 ? 32 : 128));
  return result
    .filter((link) => sameValue(link['hardware-address'], mac))
    .flatMap((link) => link['ip-addresses'])
    .map(({ 'ip-address': address, prefix }) => ({ address, rank: rank(address, prefix) }))
    .filter(({ address }) => isIP(address) !== 0 && !blocked.check(address, familyOf(address)))
    .sort((a, b) => a.rank - b.rank)
    .map(({ address }) => address);
}

/** Asks the agent once. Throws NotYet if it has no answer. */
async function ask(pve: ProxmoxReader, source: Source): Promise<string> {
  const { vm, slot, mac } = source;
  const state = await runState(pve);
  // A silent agent blocks one of the node's three API workers for three seconds.
  const reply = await state
    .inTurn(`agents ${vm.node}`, 2, () => pve.get(vmPath(vm, '/agent/network-get-interfaces'), agentReply))
    .catch((error: unknown) => {
      if (!(error instanceof ProxmoxError)) throw error;
      if (error.status === 500 || error.transient) throw new NotYet(error.reason);
      if (error.status !== 403) throw error;
      throw new IchorError(`${pve.identity} may not ask the agent of ${labelOf(vm)} for its address`, {
        hint: 'It needs VM.GuestAgent.Audit on Proxmox VE 9, or VM.Monitor on 8.',
      });
    });
  const [address] = usable(reply, source);
  if (address !== undefined) return address;
  throw new NotYet(`the agent reports no address on ${slot} (${mac})`, {
    hint: "Check the NIC's bridge and VLAN, and that a DHCP server answers there.",
  });
}

/** What the agent says now, or else what cloud-init was told. */
async function lookOnce(pve: ProxmoxReader, source: Source): Promise<string | undefined> {
  const { fixed, hasAgent } = source;
  if (!hasAgent) return fixed;
  try {
    const address = await ask(pve, source);
    return fixed !== undefined && isIP(address) !== isIP(fixed) ? fixed : address;
  } catch (error) {
    if (error instanceof NotYet || (fixed !== undefined && error instanceof IchorError)) return fixed;
    throw error;
  }
}

async function waitForLease(pve: ProxmoxReader, source: Source, seconds: number): Promise<string> {
  const { vm } = source;
  const state = await runState(pve);
  const deadline = performance.now() + seconds * 1000;
  let last: NotYet | undefined;
  let ipv6Since: number | undefined;
  const poll = async (): Promise<string> => {
    if (last && performance.now() > deadline) throw last;
    const address = await ask(pve, source);
    if (isIP(address) === 4 || (!last && !state.booted.has(vm.vmid))) return address;
    ipv6Since ??= performance.now();
    if (performance.now() > Math.min(ipv6Since + IPV4_GRACE_MS, deadline - 2000)) return address;
    throw new NotYet('it has only an IPv6 address so far');
  };
  const attempt = async (): Promise<string> => {
    try {
      // Guests that are known to be booting share one worker, which leaves two for everything else.
      const booting = last !== undefined || state.booted.has(vm.vmid);
      return await (booting ? state.inTurn(`booting agents ${vm.node}`, 1, poll) : poll());
    } catch (error) {
      if (error instanceof NotYet) last = error;
      throw error;
    }
  };
  return pve.ctx.waitFor(`the address of ${labelOf(vm)}`, attempt, {
    timeoutMs: seconds * 1000,
    hint:
      'Look at its console. The guest must run the QEMU guest agent (for Talos, the qemu-guest-agent extension). ' +
      'Otherwise give it a static address, set agent: false, or raise address_timeout.',
  });
}

/** The VM's address, or null. With `wait`, a guest that has an agent and no static address must come to tell one. */
export async function findAddress(pve: ProxmoxReader, params: VmParams, vm: Vm, wait: boolean): Promise<string | null> {
  const source = sourceOf(params, vm);
  if (!source) return null;
  const waits = wait && source.hasAgent && source.fixed === undefined && params.address_timeout > 0;
  // A guest takes its fixed address as it boots. One that ignores cloud-init is found by the locator.
  const expected = (await runState(pve)).booted.has(vm.vmid) ? source.fixed : undefined;
  const address =
    expected ?? (await (waits ? waitForLease(pve, source, params.address_timeout) : lookOnce(pve, source)));

  const locator: Parameters<typeof fileLocator>[2] = async (ctx) => {
    const now = await lookOnce(await proxmoxReader(ctx), source);
    // While a lease is renewed, the address that is left over is no reason to change family.
    if (now === undefined || (address !== undefined && isIP(now) !== isIP(address))) return undefined;
    await fileLocator(ctx, [now], locator);
    return now;
  };
  await fileLocator(pve.ctx, address === undefined ? [params.name] : [params.name, address], locator);
  return address ?? null;
}
