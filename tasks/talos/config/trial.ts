// A config in Talos's mode `try` is taken back by the node itself, also when nobody can reach it any more.
import { type MachineConfig, type TalosApi, type TalosClient, TalosError } from '../../../lib/clients/talos/index.ts';
import { IchorError, NotYet, type WriteContext } from '../../../lib/sdk/index.ts';
import { withoutPrefix } from '../../shared/inventory.ts';
import { type NodeParams, ownMember } from '../cluster/members.ts';
import { eventually, runNotes, unlessSilent } from '../cluster/reach.ts';
import { type Edit, editsBetween } from './compare.ts';
import { touchesKubernetes, touchesLinks } from './effects.ts';
import { awaitHealth, type Baseline, type TrialParams } from './health.ts';

/** A node that is cut off stays so for this long. Restarting a static pod may take the pull of an image. */
const LONGEST_SECONDS = { kubernetes: 300, other: 120 };
/** The rest of a trial is for applying the config for good. */
const VERIFYING_PART = 3 / 4;

/** A static address that only the config gives exists from the moment that it is applied. */
export async function expectAtStaticAddress(ctx: WriteContext, params: TrialParams): Promise<void> {
  const { address, internal } = ownMember(params);
  if (address && params.ip && !internal) (await runNotes(ctx)).moved.set(address, withoutPrefix(params.ip));
}

export interface Trial {
  config: MachineConfig;
  edits: readonly Edit[];
  baseline: Baseline;
}

/** Gives the node, which still has the config on trial, once it has proved well under it. */
export async function tryConfig(
  ctx: WriteContext,
  talos: TalosClient,
  params: TrialParams,
  node: TalosApi,
  { config, edits, baseline }: Trial,
): Promise<TalosApi> {
  const longest = LONGEST_SECONDS[edits.some(touchesKubernetes) ? 'kubernetes' : 'other'];
  const seconds = Math.ceil(Math.min(params.timeout, longest));
  const bootId = await node.bootId();
  let unanswered: TalosError | undefined;
  try {
    await talos.writer(ctx, node).tryConfig(config, seconds);
  } catch (error) {
    if (!(error instanceof TalosError) || error.failure === 'refused') throw error;
    // A change of the network may take the reply with it.
    unanswered = error;
  }
  if (edits.some(touchesLinks)) await expectAtStaticAddress(ctx, params);

  const confirm = async (found: TalosApi): Promise<void> => {
    const [boot, running] = await Promise.all([found.bootId(), found.config()]);
    if (boot !== bootId) throw new NotYet(`it has rebooted, or another node is at ${found.at.address}`);
    if (editsBetween(running, config).length === 0) return;
    throw unanswered ?? new IchorError(`${params.name} was not well under its new config within ${seconds} s`);
  };
  return awaitHealth(talos, params, { baseline, edits, seconds: seconds * VERIFYING_PART, confirm });
}

/**
 * The node's config, after a trial that an interrupted run left behind has run out. Nothing may be compared with that
 * one or tried on top of it. It stays on trial if something has cancelled the rollback.
 */
export async function configAfterTrial(talos: TalosClient, params: NodeParams, node: TalosApi): Promise<MachineConfig> {
  const { ctx } = talos;
  const read = (): Promise<MachineConfig> =>
    eventually(ctx, `the config of ${params.name}`, params.timeout, () => node.config());
  let running = await read();
  const { trialSeconds, text } = running;
  if (trialSeconds === undefined || ctx.check) return running;
  const end = await ctx.shared(`end of the trial of ${text}`, () => performance.now() + (trialSeconds + 1) * 1000);
  const hasEnded = async (): Promise<void> => {
    running = (await node.config().catch(unlessSilent)) ?? running;
    if (running.text === text && performance.now() < end) throw new NotYet('an earlier run left it on trial');
  };
  const timeoutMs = (trialSeconds + params.timeout + 1) * 1000;
  await ctx.waitFor(`${params.name} to take its config back`, hasEnded, { timeoutMs });
  return running;
}
