import { type MachineConfig, TalosError, type TalosNode, TalosWriter } from '../../../lib/clients/talos/index.ts';
import type { WriteContext } from '../../../lib/engine/contract/index.ts';
import { wasBootstrapped } from '../cluster/etcd.ts';
import { accessThrough, forgetNode } from '../cluster/kubernetes.ts';
import { ownMember, sameName } from '../cluster/members.ts';
import { connect, eventually, reach, reachOurs, runNotes, throughReboot } from '../cluster/reach.ts';
import { type ApplyParams, deliveries, type NodeConfig } from './observe.ts';

/** A static address that only the config gives exists from the moment that it is applied. */
async function expectAtStaticAddress(ctx: WriteContext, params: ApplyParams): Promise<void> {
  const { address, internal } = ownMember(params);
  if (address && params.ip && !internal) (await runNotes(ctx)).moved.set(address, params.ip.replace(/\/.*/, ''));
}

export async function deliverFirst(ctx: WriteContext, params: ApplyParams, config: MachineConfig): Promise<void> {
  const member = ownMember(params);
  const { node } = await reach(await connect(ctx), member, params.timeout);
  await new TalosWriter(ctx, node).applyConfig(config, 'auto');
  (await runNotes(ctx)).configured.add(member.address ?? '');
  (await deliveries(ctx)).set(params.name, 'installing');
  await expectAtStaticAddress(ctx, params);
}

export async function deliverUpdate(
  ctx: WriteContext,
  params: ApplyParams,
  { running, wanted, differences }: Extract<NodeConfig, { state: 'configured' }>,
): Promise<void> {
  const talos = await connect(ctx);
  const member = ownMember(params);
  const send = async (node: TalosNode, mode: 'auto' | 'no-reboot'): Promise<void> => {
    await new TalosWriter(ctx, node).applyConfig(wanted, mode);
    if (differences.some(({ field }) => field === 'machine.network.interfaces'))
      await expectAtStaticAddress(ctx, params);
  };

  if (differences.some(({ effect }) => effect === 'reboot')) {
    await throughReboot(talos, member, params.timeout, (node) => send(node, 'auto'));
    (await deliveries(ctx)).delete(params.name);
  } else {
    try {
      await send((await reachOurs(talos, member, params.timeout)).node, 'no-reboot');
    } catch (error) {
      if (!(error instanceof TalosError && error.reason.includes('immediate mode'))) throw error;
      // This Talos reboots for more than we knew. The next look says so, and the engine asks for consent.
      (await deliveries(ctx)).set(params.name, 'needs a reboot');
      return;
    }
  }
  const { hostname: former } = running;
  if (former === undefined || sameName(former, wanted.hostname)) return;
  if (!(await wasBootstrapped(talos, params.control_planes))) return;
  await eventually(ctx, `the Node ${former} to be deleted`, params.timeout, async () =>
    forgetNode(ctx, await accessThrough(talos, params.control_planes), former),
  );
}
