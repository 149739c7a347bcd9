// A worker's API needs a certificate from a control plane. Behind a VIP or a load balancer, and without the discovery
// service, it finds none until the bootstrap, which comes after its task.
import type { TalosClient } from '../../../lib/clients/talos/index.ts';
import { IchorError, NotYet } from '../../../lib/sdk/index.ts';
import { wasBootstrapped } from '../cluster/etcd.ts';
import { type NodeParams, ownMember } from '../cluster/members.ts';
import { probe, reach, runNotes } from '../cluster/reach.ts';

/** Time enough to boot into maintenance mode. */
const BOOT_SECONDS = 120;

/** Whether an earlier run got as far as giving out configs. */
async function isResumed(talos: TalosClient, { control_planes: members }: NodeParams): Promise<boolean> {
  const found = await Promise.all(members.map((member) => probe(talos, member)));
  return found.every(({ state }) => state === 'ours') && (await runNotes(talos.ctx)).configured.size === 0;
}

/** Whether this silent worker may have its config already, so that waiting for it would only hold the bootstrap up. */
export async function isShutUntilBootstrap(
  talos: TalosClient,
  params: NodeParams & { role: string },
): Promise<boolean> {
  const member = ownMember(params);
  if (params.role !== 'worker' || talos.ctx.check || member.address === undefined) return false;
  if ((await probe(talos, member)).state !== 'unreachable') return false;
  if (await wasBootstrapped(talos, params.control_planes)) return false;
  if ((await runNotes(talos.ctx)).userData.has(params.name)) return true;
  if (!(await isResumed(talos, params))) return false;
  return reach(talos, member, Math.min(params.timeout, BOOT_SECONDS)).then(
    () => false,
    (error: unknown) => {
      if (error instanceof IchorError && error.cause instanceof NotYet) return true;
      throw error;
    },
  );
}
