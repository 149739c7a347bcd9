import type { Step } from '../../playbook/types.ts';
import type { TaskIdentity } from '../model/events.ts';
import { writtenIdentity } from '../model/invocation.ts';
import type { Invocation } from '../model/run.ts';

export function renderedName(invocation: Invocation<Step>, name: string, host: string | undefined): string {
  if (!name.includes('{{')) return name;
  try {
    // Without the loop's variables, so that all of a task's events bear one name.
    const frame = {
      ...invocation.frame,
      params: invocation.frame.params.filter((layer) => !('ansible_loop_var' in layer.values)),
    };
    const value = invocation.run.variables.scope(host, frame).render(name);
    return typeof value === 'string' ? value : name;
  } catch {
    // As in Ansible, a name that cannot be rendered is shown as written.
    return name;
  }
}

export function identityOf(invocation: Invocation<Step>): TaskIdentity {
  const { play, task, module, host } = writtenIdentity(invocation);
  return { play: renderedName(invocation, play, undefined), task: renderedName(invocation, task, host), module, host };
}
