import { isDeepStrictEqual } from 'node:util';
import { IchorError } from '../../common/errors.ts';
import { exactly, mapLeaves } from '../../common/values.ts';
import { HandOver } from '../../sdk/errors.ts';
import type { Definition, TaskDefinition } from '../../sdk/task.ts';
import { contextsFor } from '../context/context.ts';
import { withParams } from '../model/frame.ts';
import { Deferral, outcomeOfError, writtenIdentity } from '../model/invocation.ts';
import { type Outcome, outcomeOf } from '../model/outcome.ts';
import type { Invocation, Resource } from '../model/run.ts';
import { warnIfUnseen } from '../reconcile/guards.ts';
import { isRemoval } from '../reconcile/observe.ts';
import { reconcile, replace } from '../reconcile/reconcile.ts';
import { planDeferred } from '../reconcile/saved-plan.ts';
import { renderParams, resolveParams } from '../scope/params.ts';
import { invokeAction } from './action.ts';
import { provide } from './provide.ts';

export async function resolveResource(
  invocation: Invocation,
  definition: TaskDefinition,
  given?: unknown,
): Promise<Resource> {
  const params = given ?? (await resolveParams(invocation, definition));
  return { invocation, definition, params, id: definition.id(params, (await contextsFor(invocation)).read) };
}

/** Tasks with one id take turns. Within a step the first host reports the change, and the rest share its result. */
async function reconcileInTurn(resource: Resource): Promise<Outcome> {
  const { invocation, definition, params, id } = resource;
  const { run, step, host } = invocation;
  const claim = definition.accumulates ? undefined : run.claims.get(id);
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

  invocation.made?.push(...(run.madeAhead.get(id)?.made ?? []));
  run.madeAhead.delete(id);
  const isDue = run.options.replace.includes(host) || definition.isLost?.(params);
  const replacing = definition.machine && isDue && !claim && !isRemoval(resource);
  const outcome = await (replacing ? replace(resource) : reconcile(resource)).catch((error) =>
    outcomeOfError(invocation, error),
  );
  // What could not be planned may well be missing.
  if (outcome.status === 'deferred' && !run.planned.has(id)) run.planned.set(id, [id]);
  run.claims.set(id, { step, host, params, outcome });
  return outcome;
}

function noteParking({ invocation: { run }, definition, params }: Resource): void {
  const machine = definition.machine?.(params);
  if (machine === undefined) return;
  if (definition.isParked?.(params)) run.parked.add(machine);
  else run.parked.delete(machine);
}

async function invokeAs(invocation: Invocation, definition: Definition): Promise<Outcome> {
  const { run } = invocation;
  if (definition.kind === 'action') return invokeAction(invocation, definition);

  if (definition.guard) warnIfUnseen(invocation, definition);
  const resource = await resolveResource(invocation, definition);
  noteParking(resource);
  if (definition.needsMachine && run.parked.has(invocation.host)) {
    return outcomeOf('skipped', { result: {}, reason: 'its machine is stopped on purpose' });
  }
  const outcome = await (invocation.purpose === 'observe'
    ? reconcile(resource)
    : run.onResource(resource.id, (contested) => reconcileInTurn({ ...resource, contested })));
  if (invocation.purpose !== 'observe' && outcome.status !== 'failed') await provide(resource);
  return { ...outcome, id: resource.id };
}

/** Gives the task's parameters to the module of Ansible's that it asks for, if the user has opted in. */
async function handOver(
  invocation: Invocation,
  ours: Definition,
  { module, ownParams }: HandOver,
): Promise<Outcome | undefined> {
  const { run, step, frame } = invocation;
  if (!run.options.catalog.bridges) return undefined;
  const params = Object.entries(await renderParams(invocation, ours)).filter(([name]) => !ownParams.includes(name));
  const values = mapLeaves(Object.fromEntries(params), exactly);
  const theirs = {
    ...step,
    module: module.includes('.') ? module : `ansible.legacy.${module}`,
    args: '{{ ichor_params }}',
  };
  // A saved plan knows it by the task that was written.
  const { plan } = run.options;
  const unforeseen = frame.unforeseen || (plan !== undefined && planDeferred(plan, writtenIdentity(invocation)));
  return invoke({ ...invocation, step: theirs, frame: { ...withParams(frame, { ichor_params: values }), unforeseen } });
}

/** Runs the invocation's task once. */
export async function invoke(invocation: Invocation): Promise<Outcome> {
  const { run, step, frame, purpose } = invocation;
  const definition = await run.options.catalog.load(step.module);
  const actsOnHosts = run.options.catalog.foresight(definition) === 'none';
  const isDueFacts = frame.gathers && purpose === 'observe';
  if (run.rehearsal && actsOnHosts && !isDueFacts) throw new Deferral('only the run can tell');
  const outcome = await invokeAs(invocation, definition);
  return (outcome.error instanceof HandOver && (await handOver(invocation, definition, outcome.error))) || outcome;
}
