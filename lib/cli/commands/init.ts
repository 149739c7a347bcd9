import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, parse, relative } from 'node:path';
import { IchorError } from '../../common/errors.ts';
import { packageRoot } from '../../common/package-root.ts';
import { didYouMean } from '../../common/suggest.ts';

const REFERENCE = /(?:(?:import_playbook|import_tasks|include_tasks): *|lookup\('template', ')([\w./-]+)/g;

/** Playbooks that work on another's inventory, and come with it. */
const COMPANIONS: Record<string, string[]> = { site: ['restore'] };

/** A shipped playbook with its inventory and all that it imports, as paths from the package's root. */
function filesOf(root: string, name: string): string[] {
  const files = new Set([name, ...(COMPANIONS[name] ?? [])].map((each) => join('playbooks', `${each}.yaml`)));
  for (const file of files) {
    const text = readFileSync(join(root, file), 'utf8');
    for (const [, imported = ''] of text.matchAll(REFERENCE)) {
      if (!imported.startsWith('ichor.')) files.add(join(dirname(file), imported));
    }
  }
  const inventory = join('inventory', name);
  const entries = existsSync(join(root, inventory))
    ? readdirSync(join(root, inventory), { recursive: true, encoding: 'utf8' })
    : [];
  const inventoryFiles = entries.filter((entry) => !entry.startsWith('.')).map((entry) => join(inventory, entry));
  return [...files, ...inventoryFiles.filter((file) => statSync(join(root, file)).isFile())];
}

export function initCommand(directory: string, playbook: string): void {
  const root = packageRoot();
  const name = parse(playbook).name;
  const shipped = readdirSync(join(root, 'playbooks'))
    .filter((file) => file.endsWith('.yaml'))
    .map((file) => parse(file).name);
  if (!shipped.includes(name)) {
    throw new IchorError(`there is no shipped playbook "${name}"`, {
      hint: didYouMean(name, shipped) ?? `There are: ${shipped.join(', ')}.`,
    });
  }

  const files = filesOf(root, name);
  const differs = (file: string): boolean =>
    existsSync(join(directory, file)) && !readFileSync(join(directory, file)).equals(readFileSync(join(root, file)));
  const taken = files.filter(differs);
  if (taken.length > 0) {
    throw new IchorError(`${taken.join(', ')} would be overwritten, so nothing was written`, {
      hint: 'Give another folder.',
    });
  }
  mkdirSync(directory, { recursive: true });
  for (const file of files) cpSync(join(root, file), join(directory, file));
  // Only the sandbox's state: secrets folders look after themselves, and encrypted ones are meant to be committed.
  if (!existsSync(join(directory, '.gitignore')))
    writeFileSync(join(directory, '.gitignore'), '/.ichor/sandbox\nnode_modules\n');

  const enter = relative('.', directory) === '' ? '' : `cd ${directory} && `;
  const lines = [
    ...files.map((file) => `+ ${join(directory, file)}`),
    '',
    name.startsWith('openstack')
      ? `Set admin_cidrs in the inventory, and see what it would do: ${enter}ichor run ${name}.yaml --check`
      : `Try it in the simulation: ${enter}ichor run ${name}.yaml --sandbox`,
  ];
  process.stdout.write(`${lines.join('\n')}\n`);
}
