import { IchorError } from '../../common/errors.ts';
import { asList, remember } from '../../common/values.ts';
import { isTemplate } from '../../playbook/entry.ts';
import type { Play } from '../../playbook/types.ts';
import { playFrame, playName, playSteps } from '../model/frame.ts';
import type { Run } from '../model/run.ts';
import { expectFacts } from '../outline/gathering.ts';
import { hostsOf, isStartTask, strangersIn } from '../outline/selection.ts';
import { Batch } from './batch.ts';
import { leaveOut } from './leave-out.ts';
import type { StepHandler } from './step-handler.ts';

/** Splits hosts as `serial` says. The last size repeats. */
function batchesOf(hosts: readonly string[], serial: unknown, play: Play): string[][] {
  const sizes = asList(serial).map((size) => {
    const [, amount, percent] = /^(-?\d+(?:\.\d+)?)(%)?$/.exec(String(size).trim()) ?? [];
    if (amount === undefined) {
      throw new IchorError(`serial must be a number or a percentage, not "${String(size)}"`, {
        position: play.position,
      });
    }
    return percent ? Math.max(1, Math.floor((Number(amount) * hosts.length) / 100)) : Math.floor(Number(amount));
  });
  const waiting = [...hosts];
  const batches: string[][] = [];
  while (waiting.length > 0) {
    const size = sizes[Math.min(batches.length, sizes.length - 1)] ?? 0;
    batches.push(waiting.splice(0, size > 0 ? size : waiting.length));
  }
  return batches;
}

/** Passes over the play for the hosts that `--limit` leaves out, so that their results can still be read. */
async function passOver(
  run: Run,
  stepHandler: StepHandler,
  play: Play,
  hosts: readonly string[],
  nobodyRuns: boolean,
): Promise<void> {
  const { startAtTask } = run.options.selection;
  for (const framed of playSteps(play, false)) {
    if (nobodyRuns && startAtTask !== undefined) run.started ||= isStartTask(startAtTask, framed);
    await leaveOut(run, framed, hosts, { unrunResult: stepHandler.unrunResult, provides: nobodyRuns });
  }
}

/** As in Ansible, a name in `hosts` that the inventory lacks is no error: the group may be an optional one. */
function warnOfStrangers(run: Run, play: Play): void {
  const patterns = asList(play.hosts).filter((pattern) => !isTemplate(pattern));
  for (const { term, hint } of strangersIn(run.options.inventory, patterns.join(','))) {
    run.warn(`hosts: ${term} matches no host or group${hint ? `; ${hint}` : ''}`);
  }
}

/** Runs one play, and says whether the playbook goes on. */
export async function runPlay(run: Run, stepHandler: StepHandler, play: Play): Promise<boolean> {
  const { all, limited, asListed } = hostsOf(run, play);
  warnOfStrangers(run, play);
  const chosen = new Set(limited);
  const hosts = limited.filter((host) => !run.failedHosts.has(host));
  const leftOut = all.filter((host) => !chosen.has(host));
  if (leftOut.length > 0 || hosts.length === 0) await passOver(run, stepHandler, play, leftOut, hosts.length === 0);

  const scope = run.variables.scope(undefined, playFrame(play));
  let name = playName(play);
  try {
    name = String(scope.render(name));
  } catch {
    // As in Ansible, a name that cannot be rendered is shown as written.
  }
  run.options.emit({ event: 'play', play: name, hosts });

  const percentage = Number(scope.render(play.maxFailPercentage ?? 100));
  for (const listed of batchesOf(limited, scope.render(play.serial ?? []), play)) {
    // As in Ansible, a host that failed in an earlier play keeps its place in a batch.
    const members = listed.filter((host) => !run.failedHosts.has(host));
    if (members.length === 0) continue;
    const batch = new Batch(run, stepHandler, play, members, (members.length * percentage) / 100);
    const inBatch = new Set(members);
    const activeAsListed = new Map<string[], string[]>();
    // As in Ansible, of these only the batch follows the play's `order`.
    run.variables.progress = {
      all: asListed,
      active: () =>
        remember(activeAsListed, batch.active, () => {
          const active = new Set(batch.active);
          return asListed.filter((host) => (inBatch.has(host) ? active.has(host) : !run.failedHosts.has(host)));
        }),
      batch: () => batch.active,
      members,
    };
    expectFacts(run, play, members);
    await batch.runPlay();
    if (batch.fatal || run.signal.aborted || run.halt || members.every((host) => run.failedHosts.has(host)))
      return false;
    if (batch.playEnded) break;
  }
  return true;
}
