import { isDeepStrictEqual } from 'node:util';
import { IchorError } from '../../common/errors.ts';
import { UNKNOWN } from '../../common/values.ts';
import { NotYet } from '../../sdk/errors.ts';
import type { TaskDefinition } from '../../sdk/task.ts';
import { contextsFor } from '../context/context.ts';
import { provide } from '../outline/lazy-results.ts';
import { warnIfUnseen } from '../reconcile/outage.ts';
import { converge, replace, wantsAbsent } from '../reconcile/reconcile.ts';
import { type Call, Deferral, type Outcome, outcomeOf, type Resolved } from '../scope/evaluate.ts';
import { resolveParams } from '../scope/params.ts';
import { invokeAction } from './action.ts';

export async function resolveTask(call: Call, definition: TaskDefinition, given?: unknown): Promise<Resolved> {
  const params = given ?? (await resolveParams(call, definition));
  return { call, definition, params, id: definition.id(params, (await contextsFor(call)).read) };
}

/** Turns what a task threw into its outcome. */
export function outcomeOfError({ run, silent }: Pick<Call, 'run' | 'silent'>, error: unknown): Outcome {
  const mayBeMissing = silent || run.options.check || run.options.destroy || run.incomplete || run.failedHosts.size > 0;
  if (error instanceof Deferral || (error instanceof NotYet && mayBeMissing)) {
    return outcomeOf('deferred', { result: UNKNOWN, reason: error.message });
  }
  return outcomeOf('failed', { error });
}

/** Tasks with one id take turns. Within a step the first host reports the change, and the rest share its result. */
async function convergeInTurn(task: Resolved): Promise<Outcome> {
  const { call, definition, params, id } = task;
  const { run, step, host } = call;
  const claim = run.claims.get(id);
  const agrees = claim !== undefined && isDeepStrictEqual(claim.params, params);
  const byPeer = claim?.step === step && claim.host !== host;
  if (claim && byPeer && !agrees) {
    throw new IchorError(`${[host, claim.host].sort().join(' and ')} want different things of ${id}`, {
      hint: 'Give the hosts the same parameters, or different resources.',
    });
  }
  // A dry run applied nothing, so observing again would list the same change twice.
  if (claim && agrees && (byPeer || (run.options.check && claim.outcome.status === 'changed'))) {
    const { status, result } = claim.outcome;
    return status === 'failed' || status === 'deferred'
      ? { ...claim.outcome, changes: [] }
      : outcomeOf('ok', { result });
  }

  const replacing = definition.machine && run.options.replace.includes(host) && !claim && !wantsAbsent(task);
  const outcome = await (replacing ? replace(task) : converge(task)).catch((error) => outcomeOfError(call, error));
  if (outcome.status === 'deferred' && !run.planned.has(id)) run.planned.set(id, [id]);
  if (!run.options.check && (outcome.status === 'ok' || outcome.status === 'changed')) run.planned.delete(id);
  run.claims.set(id, { step, host, params, outcome });
  return outcome;
}

/** Runs the call's task once. */
export async function invoke(call: Call): Promise<Outcome> {
  const { run } = call;
  const definition = await run.options.catalog.load(call.step.module);
  if (definition.kind === 'action') return invokeAction(call, definition);

  if (definition.guard) warnIfUnseen(call, definition);
  const task = await resolveTask(call, definition);
  const outcome = await (call.silent
    ? converge(task)
    : run.onResource(task.id, (contested) => convergeInTurn({ ...task, contested })));
  if (!call.silent && outcome.status !== 'failed') await provide(call, definition, task.params);
  return { ...outcome, id: task.id };
}
