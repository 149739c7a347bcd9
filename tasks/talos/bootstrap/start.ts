import { type TalosApi, type TalosClient, TalosctlError } from '../../../lib/clients/talos/index.ts';
import { IchorError, NotYet, type WriteContext } from '../../../lib/sdk/index.ts';
import { surveyControlPlanes } from '../cluster/etcd.ts';
import { labelOf, type Member } from '../cluster/members.ts';
import { connect, eventually, reachOurs } from '../cluster/reach.ts';
import { writeRecord } from '../cluster/record.ts';
import type { ToStart } from './observe.ts';
import type { BootstrapParams } from './params.ts';
import { wipeEtcd } from './wipe.ts';

/** Asks again only after a refusal, which shows that nothing happened. */
function request(
  ctx: WriteContext,
  talos: TalosClient,
  node: TalosApi,
  snapshot: string | undefined,
  timeout: number,
): Promise<void> {
  const attempt = async (): Promise<void> => {
    try {
      await talos.writer(ctx, node).bootstrap(snapshot);
    } catch (error) {
      if (!(error instanceof TalosctlError)) throw error;
      if (/not available yet|not in sync yet/.test(error.reason)) throw new NotYet(error.reason);
      // An earlier run's request may have come to fruit.
      if (error.code !== 'AlreadyExists' || snapshot !== undefined) throw error;
    }
  };
  const hint = 'If the time is not in sync, the node cannot reach its NTP server: set machine.time.servers in a patch.';
  return ctx.waitFor(`${node.at.address} to take the bootstrap`, attempt, { timeoutMs: timeout * 1000, hint });
}

/** Waits until the configured control planes all list the same members. */
async function joined(talos: TalosClient, members: readonly Member[]): Promise<void> {
  const all = await surveyControlPlanes(talos, members);
  const lists = await Promise.all(
    all.map(async ({ member, found, hasData }) => {
      if (found.state === 'maintenance') return [];
      if (found.state !== 'ours' || !hasData) throw new NotYet(`${labelOf(member)} has not joined`);
      const listed = await found.node.etcdMembers();
      return [listed.map(({ id, learner }) => (learner ? `${id} (learner)` : id)).sort()];
    }),
  ).then((found) => found.flat());
  const [first = []] = lists;
  if (lists.some((ids) => !ids.some((id) => first.includes(id)))) {
    throw new IchorError('the control planes are in more than one etcd', {
      hint: 'Something else bootstrapped one of them. Find it with "talosctl etcd members", and --replace it.',
    });
  }
  if (
    lists.some((ids) => ids.join() !== first.join() || ids.length < lists.length) ||
    first.join().includes('learner')
  ) {
    throw new NotYet('they do not list the same members yet');
  }
}

export async function startEtcd(ctx: WriteContext, params: BootstrapParams, work: ToStart): Promise<void> {
  const talos = await connect(ctx);
  const { timeout } = params;
  const record = { node: labelOf(work.on), snapshot: work.snapshot?.digest };
  await writeRecord(ctx, { state: 'requested', ...record });
  if (work.wipe.length > 0) await wipeEtcd(ctx, talos, params, work.wipe);

  const { node } = await reachOurs(talos, work.on, timeout);
  await request(ctx, talos, node, work.snapshot?.path, timeout);
  const started = async (): Promise<void> => {
    if (!(await node.hasEtcdData())) throw new NotYet('it has written no data yet');
  };
  const hint = `See "talosctl -n ${node.at.address} service etcd". The node must be able to pull etcd's image.`;
  await eventually(ctx, `etcd to start on ${record.node}`, timeout, started, hint);
  await writeRecord(ctx, { state: 'done', ...record });
  await eventually(ctx, 'the control planes to join etcd', timeout, () => joined(talos, params.control_planes));
}
