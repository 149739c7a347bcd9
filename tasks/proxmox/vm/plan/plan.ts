import type { Change } from '../../../../lib/sdk/index.ts';
import type { Observed } from '../observe/observe.ts';
import { idOf } from '../observe/observe.ts';
import { moveChange, recordChange } from '../observe/whereabouts.ts';
import { creationChanges } from './blueprint.ts';
import { adoption, updateChanges } from './changes.ts';

function creation({ wanted, owner, node, stub }: Observed): Change[] {
  const resource = idOf(wanted);
  const changes = creationChanges(resource, wanted, owner, node ?? '');
  if (!stub) return changes;
  const note = `the empty VM ${stub.vmid} that Proxmox left when it lost a worker`;
  return [
    {
      action: 'delete',
      resource,
      field: 'stub',
      risk: 'safe',
      note,
      ...(stub.obstacle && { obstacle: stub.obstacle }),
    },
    ...changes,
  ];
}

export function planVm(observed: Observed): Change[] {
  const { wanted, owner, found, edits = [], move, record, stranded } = observed;
  if (stranded) return [];
  if (!found) return creation(observed);
  const resource = idOf(wanted);
  const changes = [
    ...(move ? [moveChange(resource, wanted.name, found.vm, move)] : []),
    ...(record ? [recordChange(resource, record)] : []),
    ...updateChanges(resource, wanted.name, found.vm, edits),
  ];
  if (found.standing === 'unmarked') return [adoption(resource, owner), ...changes];
  if (found.standing !== 'unfinished') return changes;
  return [{ action: 'update', resource, field: 'setup', from: 'interrupted', to: 'done', risk: 'safe' }, ...changes];
}
