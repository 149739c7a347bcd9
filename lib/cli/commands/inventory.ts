import { IchorError } from '../../common/errors.ts';
import { didYouMean } from '../../common/suggest.ts';
import { mapLeaves, type Vars } from '../../common/values.ts';
import type { Inventory } from '../../inventory/types.ts';
import type { ProjectFlags } from '../../project/flags.ts';
import { findPlaybook, openFiles, openInventory } from '../../project/project.ts';
import { redactor, SECRET_VARIABLES } from '../../project/redactor.ts';
import { REDACTED } from '../../secrets/redactor.ts';
import { Computed } from '../../template/types.ts';

function plainValue(leaf: unknown): unknown {
  try {
    return leaf instanceof Computed ? leaf.read() : leaf;
  } catch {
    // A Vault value that there is no password for.
    return REDACTED;
  }
}

/** As written: templates are not rendered, as in ansible-inventory. */
function hostVariables(inventory: Inventory, host: string): Vars {
  const entries = Object.entries(inventory.variables(host));
  return Object.fromEntries(
    entries.map(([name, value]) => [name, SECRET_VARIABLES.test(name) ? REDACTED : mapLeaves(value, plainValue)]),
  );
}

function listed(inventory: Inventory): Vars {
  const hostvars = Object.fromEntries(inventory.match('all').map((host) => [host, hostVariables(inventory, host)]));
  const groups = Object.keys(inventory.groups()).flatMap((group) => {
    const [hosts, children] = [inventory.ownHosts(group), inventory.children(group)];
    const entry = { ...(hosts.length > 0 && { hosts }), ...(children.length > 0 && { children }) };
    return Object.keys(entry).length > 0 ? [[group, entry]] : [];
  });
  return { _meta: { hostvars }, ...Object.fromEntries(groups) };
}

function graph(inventory: Inventory, group: string, depth: number): string[] {
  const branch = (level: number): string => (level === 0 ? '' : `${'  |'.repeat(level)}--`);
  return [
    `${branch(depth)}@${group}:`,
    ...inventory.children(group).flatMap((child) => graph(inventory, child, depth + 1)),
    ...inventory.ownHosts(group).map((host) => branch(depth + 1) + host),
  ];
}

export async function inventoryCommand(
  file: string | undefined,
  flags: ProjectFlags & { list?: boolean; host?: string },
): Promise<void> {
  const inventory = await openInventory(
    file === undefined ? undefined : findPlaybook(file),
    flags,
    await openFiles(flags),
  );
  const { host, list } = flags;
  if (host !== undefined && !inventory.has(host) && host !== 'localhost') {
    throw new IchorError(`the inventory has no host ${host}`, { hint: didYouMean(host, inventory.match('all')) });
  }
  const data = host !== undefined ? hostVariables(inventory, host) : list ? listed(inventory) : undefined;
  const text = data ? JSON.stringify(redactor.printable(data), null, 2) : graph(inventory, 'all', 0).join('\n');
  process.stdout.write(`${text}\n`);
}
