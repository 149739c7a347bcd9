import { relative } from 'node:path';
import { isMapping, someLeaf, type Vars } from '../../common/values.ts';
import { isTemplate } from '../../playbook/entry.ts';
import { positionIn } from '../../playbook/positions.ts';
import { namesIn, type WrittenVariables } from './written-variables.ts';

/** The variables that a value uses, directly or through others. */
function namesBehind(value: unknown, { byName }: WrittenVariables): Set<string> {
  const names = new Set<string>();
  const collect = (leaf: unknown): boolean => {
    if (isTemplate(leaf)) for (const name of namesIn(leaf)) names.add(name);
    return false;
  };
  someLeaf(value, collect);
  for (const name of names) for (const written of byName.get(name)?.keys() ?? []) someLeaf(written, collect);
  return names;
}

function holds(value: unknown, sought: unknown): boolean {
  if (Array.isArray(value)) return value.some((item) => holds(item, sought));
  // It may have been put into a longer text. A very short one would be found there by chance.
  if (typeof value === 'string' && value.length > 2 && typeof sought === 'string') return sought.includes(value);
  if (!isMapping(value)) return value === sought;
  return Object.entries(value).some(([key, item]) => key === sought || holds(item, sought));
}

/** Says which of a host's variables gave a parameter the value or key that was refused, and where it is set. */
export function originOf(refused: unknown, written: unknown, hostVars: Vars, variables: WrittenVariables): string[] {
  return [...namesBehind(written, variables)]
    .filter((name) => Object.hasOwn(hostVars, name) && holds(hostVars[name], refused))
    .map((name) => {
      const at = positionIn(hostVars, name);
      return at ? `${name} is set at ${relative('.', at.file)}:${at.line}.` : `It comes from ${name}.`;
    })
    .slice(0, 3);
}
