import type { Change } from '../../../../lib/sdk/index.ts';
import type { Owner, Vm } from '../model.ts';
import type { Edit } from './edit.ts';

export function adoption(resource: string, owner: Owner): Change {
  return { action: 'update', resource, field: 'owner', from: null, to: owner.mark, risk: 'adopt' };
}

export function updateChanges(resource: string, name: string, vm: Vm, edits: readonly Edit[]): Change[] {
  const others = Object.keys(vm.pending).filter((key) => !edits.some(({ step }) => step.key === key));
  return edits.map(({ action, field, from, to, note, live, step }): Change => {
    const change = { action, resource, field, from, to, note, risk: 'safe' } as const;
    if (live || !vm.running) return change;
    const notes = [
      step.key in vm.pending && 'a restart is owed',
      note,
      others.length > 0 && `the restart also applies the pending ${others.sort().join(', ')}`,
    ];
    const restart = { ...change, note: notes.filter(Boolean).join('; ') || undefined, machine: name };
    return { ...restart, risk: 'restart', ...(step.kind === 'power' && { staysDown: true }) };
  });
}
