// When a play's facts are gathered, if it does not ask for that at its start.

import { IchorError, messageOf } from '../../common/errors.ts';
import { remember } from '../../common/values.ts';
import type { Play, TaskStep } from '../../playbook/types.ts';
import { asUnreachable, isUnreachable, NotYet } from '../../sdk/errors.ts';
import { mentionsFacts } from '../model/fact-names.ts';
import { enter, playFrame, withParams } from '../model/frame.ts';
import type { FactsDue, Invocation, Run } from '../model/run.ts';

/** Notes that the batch's hosts have facts to give, as of now. */
export function expectFacts(run: Run, play: Play, hosts: readonly string[]): void {
  const step = play.gatherer;
  const due = step && { step, frame: enter(playFrame(play), step), since: Date.now() };
  if (due) for (const host of hosts) run.variables.gathered.expect(host, due);
}

export async function gather(
  run: Run,
  host: string,
  due: FactsDue,
  theirs: boolean,
  observing: readonly string[],
): Promise<void> {
  const step = theirs ? { ...due.step, module: 'ansible.legacy.setup' } : due.step;
  const frame = withParams(due.frame, { ichor_facts_as_of: due.since });
  const { error, obstacle = error } = await run.observe({ run, host, step, frame, purpose: 'observe', observing });
  if (obstacle === undefined) return;
  const [name] = observing.at(-1)?.split(' ') ?? [];
  const message = theirs ? `${name} is gathered only by Ansible's own setup: ` : `cannot gather the facts of ${host}: `;
  const hint =
    (obstacle instanceof IchorError && obstacle.hint) || 'If the play needs no facts, add gather_facts: false.';
  const failure = new (obstacle instanceof NotYet ? NotYet : IchorError)(message + messageOf(obstacle), { hint });
  throw isUnreachable(obstacle) ? asUnreachable(failure) : failure;
}

const readers = new WeakMap<TaskStep, boolean>();

/** A change may reach a host through any other, or through an API. So a play that names facts has them all gathered first. */
export async function keepFactsOfPlay({ run, frame: { play } }: Invocation): Promise<void> {
  const { gatherer } = play;
  if (!gatherer) return;
  const { plays } = run.outline;
  const later = plays.slice(plays.findIndex((each) => each.play.gatherer === gatherer));
  const names = (): boolean =>
    later.some(({ play, steps }) => mentionsFacts([play.keywords.vars, [...steps].map(({ written }) => written)]));
  if (!remember(readers, gatherer, names)) return;
  await Promise.all(run.variables.progress.batch().map((host) => run.variables.gathered.keep(host, 'any change')));
}
