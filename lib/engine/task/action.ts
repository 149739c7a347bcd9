import { IchorError, InputError } from '../../common/errors.ts';
import type { Vars } from '../../common/values.ts';
import { UNKNOWN } from '../../common/values.ts';
import type { Change } from '../../sdk/change.ts';
import type { PlaybookAccess } from '../../sdk/context.ts';
import { isUnreachable } from '../../sdk/errors.ts';
import type { ActionDefinition, ActionResult } from '../../sdk/task.ts';
import { DATA } from '../../sdk/task.ts';
import { contextsFor } from '../context/context.ts';
import { outcomeOfError, writtenIdentity } from '../model/invocation.ts';
import { type Outcome, outcomeOf, type ResourceChange, withoutIds } from '../model/outcome.ts';
import type { Invocation, Run } from '../model/run.ts';
import { keepFactsOfPlay } from '../outline/gathering.ts';
import { reasonHeld } from '../reconcile/consent.ts';
import { planDeferred } from '../reconcile/saved-plan.ts';
import { flagSetting, withScope } from '../scope/evaluate.ts';
import { resolveParams } from '../scope/params.ts';

function playbookAccess(
  invocation: Invocation,
  { name: action, defines }: ActionDefinition,
  factHosts: readonly string[],
  ids: Map<Change, string>,
  diff: boolean,
): PlaybookAccess {
  const { options, variables } = invocation.run;
  const mustDefine = (what: NonNullable<typeof defines>): void => {
    if (defines === what || defines === 'hosts') return;
    throw new IchorError(`${action} defines ${what} without saying so`, {
      hint: `Add defines: '${what}' to its defineAction, so that validation and prune allow for them.`,
    });
  };
  return {
    verbosity: options.verbosity,
    diff,
    evaluate: (expression) => withScope(invocation, (scope) => scope.evaluate(expression)),
    test: (condition) => withScope(invocation, (scope) => scope.test(condition)),
    setFacts(facts): void {
      mustDefine('variables');
      for (const host of factHosts) Object.assign(variables.facts(host), facts);
    },
    addFacts(facts): void {
      for (const host of factHosts) variables.gathered.add(host, facts, invocation.step);
    },
    includeVars(path, name): Vars {
      mustDefine('variables');
      const read = options.files.readVars(path);
      const vars = name ? { [name]: read } : read;
      for (const host of factHosts) Object.assign(variables.included(host), vars);
      return vars;
    },
    // In the order of the play's hosts, so that a group's first host does not depend on who was quickest.
    async addHost(name, groups, vars): Promise<boolean> {
      mustDefine('hosts');
      await invocation.peers?.earlier();
      return options.inventory.addHost(name, groups, vars);
    },
    async addGroup(name, parents): Promise<boolean> {
      mustDefine('hosts');
      await invocation.peers?.earlier();
      return options.inventory.addGroup(name, parents);
    },
    prompt: async (question, how) => options.terminal?.ask(question, how),
    async prune(tasks) {
      const { changes, held } = await invocation.run.prune(invocation, tasks);
      for (const { id, change } of [...changes, ...held]) ids.set(change, id);
      return { changes: withoutIds(changes), held: withoutIds(held) };
    },
  };
}

/** An action's own changes have no id but their resource's name. `ids` has those of the changes that prune gave it. */
function outcomeOfResult(run: Run, given: ActionResult, ids: ReadonlyMap<Change, string>): Outcome {
  const { changes: made = [], held: unmade = [], failure, hint, [DATA]: data, ...own } = given;
  const result: ActionResult = { ...data, ...own };
  const identified = (change: Change): ResourceChange => ({ id: ids.get(change) ?? change.resource, change });
  const [changes, held] = [made.map(identified), unmade.map(identified)];
  if (result.failed) {
    const message = typeof result.msg === 'string' ? result.msg : (JSON.stringify(result.msg) ?? 'the task failed');
    return outcomeOf('failed', { changes, result, error: new IchorError(failure ?? message, { hint }) });
  }
  if (held.length > 0) return outcomeOf('held', { changes, held, result, reason: reasonHeld(run, unmade) });
  if (result.skipped)
    return outcomeOf('skipped', { result, reason: typeof result.msg === 'string' ? result.msg : undefined });
  return outcomeOf(result.changed || changes.length > 0 ? 'changed' : 'ok', { changes, result });
}

async function perform(invocation: Invocation, definition: ActionDefinition, params: unknown): Promise<Outcome> {
  const { run, frame } = invocation;
  const contexts = await contextsFor(invocation);
  const delegated = await flagSetting(invocation, 'delegate_facts', frame.keywords.delegateFacts);
  const factHosts = delegated ? [contexts.read.target.name] : (invocation.sharedWith ?? [invocation.host]);
  const ids = new Map<Change, string>();
  const diff = (await flagSetting(invocation, 'diff', frame.keywords.diff)) ?? run.options.diff;
  const playbook = playbookAccess(invocation, definition, factHosts, ids, diff);
  const outcomeFor = (result: ActionResult): Outcome => outcomeOfResult(run, result, ids);
  const actsOutside = (definition.affects ?? 'outside') === 'outside';

  if (contexts.check) {
    const result = await definition.check?.(params, Object.assign(contexts.fresh(), { playbook }));
    const outcome = outcomeFor(result ?? { skipped: true, msg: 'does not run in check mode' });
    return actsOutside && outcome.status !== 'ok' ? { ...outcome, unchecked: true } : outcome;
  }

  const { plan } = run.options;
  // An action that ignores check mode ran when the plan was made, too.
  const foreseen = frame.unforeseen || frame.keywords.checkMode !== undefined;
  if (plan && actsOutside && !foreseen && !planDeferred(plan, writtenIdentity(invocation))) {
    const rehearsal = await definition.check?.(params, Object.assign(contexts.fresh(), { playbook }));
    const outcome = rehearsal && outcomeFor(rehearsal);
    if (outcome?.status === 'ok') return outcome;
    return outcomeOf('held', { result: UNKNOWN, reason: reasonHeld(run, []) });
  }
  if (actsOutside) await keepFactsOfPlay(invocation);
  try {
    return outcomeFor(
      await definition.run(params, Object.assign(await contexts.write(), { playbook, job: invocation.job })),
    );
  } finally {
    if (definition.affects !== 'variables') run.cache.forgetReads();
  }
}

export async function invokeAction(invocation: Invocation, definition: ActionDefinition): Promise<Outcome> {
  const { unshown, unverified, changesOnlyTheRun } = definition;
  const params = await resolveParams(invocation, definition);
  const outcome = await perform(invocation, definition, params).catch((error: unknown) => {
    // As in Ansible, `failed_when` and `until` have a say in a task's own failures, and in no others.
    if (!(error instanceof IchorError) || error instanceof InputError || isUnreachable(error)) throw error;
    return outcomeOfError(invocation, error);
  });
  const isNoDrift = changesOnlyTheRun && outcome.status === 'changed';
  return { ...outcome, unshown, unverified, ...(isNoDrift && { status: 'ok', changedTheRun: true }) };
}
