import { IchorError } from '../../common/errors.ts';
import { UNKNOWN } from '../../common/values.ts';
import type { PlaybookAccess } from '../../sdk/context.ts';
import type { ActionDefinition, ActionResult } from '../../sdk/task.ts';
import { contextsFor } from '../context/context.ts';
import { planDeferred } from '../reconcile/saved-plan.ts';
import { prune } from '../remove/prune.ts';
import { type Call, flagSetting, type Outcome, outcomeOf, withScope, writtenIdentity } from '../scope/evaluate.ts';
import { resolveParams } from '../scope/params.ts';

function playbookAccess(
  call: Call,
  { name: action, defines }: ActionDefinition,
  factHosts: readonly string[],
): PlaybookAccess {
  const { options, variables } = call.run;
  const mustDefine = (what: NonNullable<typeof defines>): void => {
    if (defines === what || defines === 'hosts') return;
    throw new IchorError(`${action} defines ${what} without saying so`, {
      hint: `Add defines: '${what}' to its defineAction, so that validation and prune allow for them.`,
    });
  };
  return {
    verbosity: options.verbosity,
    evaluate: (expression) => withScope(call, (scope) => scope.evaluate(expression)),
    test: (condition) => withScope(call, (scope) => scope.test(condition)),
    setFacts(facts): void {
      mustDefine('variables');
      for (const host of factHosts) Object.assign(variables.facts(host), facts);
    },
    includeVars(path, name): void {
      mustDefine('variables');
      const vars = options.files.readVars(path);
      for (const host of factHosts) Object.assign(variables.included(host), name ? { [name]: vars } : vars);
    },
    // In the order of the play's hosts, so that a group's first host does not depend on who was quickest.
    async addHost(name, groups, vars): Promise<void> {
      mustDefine('hosts');
      await call.peers?.earlier();
      options.inventory.addHost(name, groups, vars);
    },
    async addGroup(name, parents): Promise<void> {
      mustDefine('hosts');
      await call.peers?.earlier();
      options.inventory.addGroup(name, parents);
    },
    prompt: async (question, how) => options.terminal?.ask(question, how),
    prune: (tasks) => prune(call, tasks),
  };
}

function outcomeOfResult(call: Call, { changes = [], held = [], failure, hint, ...result }: ActionResult): Outcome {
  if (result.failed) {
    const message = typeof result.msg === 'string' ? result.msg : (JSON.stringify(result.msg) ?? 'the task failed');
    return outcomeOf('failed', { changes, result, error: new IchorError(failure ?? message, { hint }) });
  }
  if (held.length > 0) {
    const reason = call.run.options.plan
      ? 'the saved plan does not cover it'
      : `needs ${call.run.consent.flagFor(held)}`;
    return outcomeOf('held', { changes, held, result, reason });
  }
  if (result.skipped)
    return outcomeOf('skipped', { result, reason: typeof result.msg === 'string' ? result.msg : undefined });
  return outcomeOf(result.changed || changes.length > 0 ? 'changed' : 'ok', { changes, result });
}

export async function invokeAction(call: Call, definition: ActionDefinition): Promise<Outcome> {
  const { run, frame } = call;
  const params = await resolveParams(call, definition);
  const contexts = await contextsFor(call);
  const delegated = await flagSetting(call, 'delegate_facts', frame.keywords.delegateFacts);
  const playbook = playbookAccess(
    call,
    definition,
    delegated ? [contexts.read.target.name] : (call.sharedWith ?? [call.host]),
  );
  const actsOutside = (definition.affects ?? 'outside') === 'outside';

  if (contexts.check) {
    const result = await definition.check?.(params, Object.assign(contexts.fresh(), { playbook }));
    const outcome = outcomeOfResult(call, result ?? { skipped: true, msg: 'does not run in check mode' });
    return actsOutside && outcome.status !== 'ok' ? { ...outcome, unchecked: true } : outcome;
  }

  const { plan } = run.options;
  // An action that ignores check mode ran when the plan was made, too.
  const foreseen = frame.unforeseen || frame.keywords.checkMode !== undefined;
  if (plan && actsOutside && !foreseen && !planDeferred(plan, writtenIdentity(call))) {
    const rehearsal = await definition.check?.(params, Object.assign(contexts.fresh(), { playbook }));
    const outcome = rehearsal && outcomeOfResult(call, rehearsal);
    if (outcome?.status === 'ok') return outcome;
    return outcomeOf('held', { result: UNKNOWN, reason: 'the saved plan does not cover it' });
  }
  try {
    return outcomeOfResult(call, await definition.run(params, Object.assign(await contexts.write(), { playbook })));
  } finally {
    if (definition.affects !== 'variables') run.resources.forgetReads();
  }
}
