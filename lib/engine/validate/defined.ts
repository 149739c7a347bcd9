// What steps add to the inventory and the variables once they run.

import { isMapping } from '../../common/values.ts';
import { isTemplate } from '../../playbook/entry.ts';
import type { Step } from '../../playbook/types.ts';
import type { ActionDefinition } from '../../sdk/task.ts';
import type { OutlineSite } from '../outline/outline.ts';
import type { Definitions } from './subject.ts';

function actionOf(step: Step, definitions: Definitions): ActionDefinition | undefined {
  const definition = step.kind === 'task' ? definitions.get(step.module) : undefined;
  return definition?.kind === 'action' ? definition : undefined;
}

export function addsHosts({ step }: OutlineSite, definitions: Definitions): boolean {
  return actionOf(step, definitions)?.defines === 'hosts';
}

/** The variables that a step such as `set_fact` sets, if its parameters spell out their names. */
export function factNames({ step }: OutlineSite, definitions: Definitions): string[] | undefined {
  if (step.kind !== 'task' || !actionOf(step, definitions)?.paramsAreVariables || !isMapping(step.args))
    return undefined;
  return Object.keys(step.args);
}

/** After such a step any variable may be other than it seems. */
export function changesAnyVariable(site: OutlineSite, definitions: Definitions): boolean {
  if (site.step.kind !== 'task') return site.opaque === true;
  if (actionOf(site.step, definitions)?.defines === undefined) return false;
  return factNames(site, definitions)?.some(isTemplate) ?? true;
}
