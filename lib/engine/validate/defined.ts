// What steps add to the inventory and the variables once they run.

import { isMapping } from '../../common/values.ts';
import { isTemplate } from '../../playbook/entry.ts';
import type { Step } from '../../playbook/types.ts';
import type { ActionDefinition } from '../../sdk/task.ts';
import type { OutlineStep } from '../model/outline.ts';
import type { Definitions } from './subject.ts';

function actionOf(step: Step, definitions: Definitions): ActionDefinition | undefined {
  const definition = step.kind === 'task' ? definitions.get(step.module) : undefined;
  return definition?.kind === 'action' ? definition : undefined;
}

export function addsHosts({ step }: OutlineStep, definitions: Definitions): boolean {
  return step.kind === 'meta' ? step.action === 'refresh_inventory' : actionOf(step, definitions)?.defines === 'hosts';
}

/** The variables that a step such as `set_fact` sets, if its parameters spell out their names. */
export function factNames({ step }: OutlineStep, definitions: Definitions): string[] | undefined {
  if (step.kind !== 'task' || !actionOf(step, definitions)?.paramsAreVariables || !isMapping(step.args))
    return undefined;
  return Object.keys(step.args);
}

/** After such a step any variable may be other than it seems. */
export function changesAnyVariable(framed: OutlineStep, definitions: Definitions): boolean {
  if (framed.step.kind !== 'task') return framed.opaque === true || addsHosts(framed, definitions);
  if (actionOf(framed.step, definitions)?.defines === undefined) return false;
  return factNames(framed, definitions)?.some(isTemplate) ?? true;
}
