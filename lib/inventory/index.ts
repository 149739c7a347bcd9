import { closeSync, openSync, readSync, statSync } from 'node:fs';
import { dirname, extname, join, resolve } from 'node:path';
import { IchorError, InputError, problemsOf } from '../common/errors.ts';
import type { ProjectFiles } from '../playbook/source-files.ts';
import { unsupported } from '../playbook/unsupported.ts';
import { kindOf, visibleEntries } from '../playbook/vars-folder.ts';
import { readIni } from './ini.ts';
import type { Content } from './inventory.ts';
import { LoadedInventory } from './inventory.ts';
import { type RunScript, readScript } from './script.ts';
import { Tree } from './tree.ts';
import type { Inventory } from './types.ts';
import { VarsFolders } from './vars-folders.ts';
import { readYamlInventory } from './yaml.ts';

const IGNORED = /^(group_vars|host_vars|vars_plugins)$|\.(pyc|pyo|swp|bak|rpm|md|txt|rst|orig|cfg|retry|example)$/;
/** The first line that says anything opens a YAML document or a mapping. */
const YAML_START = /^(---|\{|- |[^\s=[]+:(\s|$))/;

export interface InventoryOptions {
  files: ProjectFiles;
  playbookDirectory?: string;
  runScript: RunScript;
}

/** Some file systems mark every file executable, so it must also start as a script or a program does. */
function isProgram(path: string): boolean {
  const status = statSync(path);
  if (!status.isFile() || (status.mode & 0o111) === 0) return false;
  const start = Buffer.alloc(4);
  const descriptor = openSync(path, 'r');
  try {
    readSync(descriptor, start);
  } finally {
    closeSync(descriptor);
  }
  return /^(2321|7f454c46|cffaedfe|cafebabe)/.test(start.toString('hex'));
}

function readFile(path: string, files: ProjectFiles, tree: Tree): void {
  const ending = extname(path);
  if (ending === '.toml') throw new InputError([unsupported(`TOML inventories (${path})`, 'Use YAML or INI.')]);
  const { text, vaulted, sopsValues } = files.read(path);
  if (text.startsWith('#!') && !/^\.(ya?ml|ini)$/.test(ending)) {
    throw new IchorError(`${path} is a script, but is not executable`, { hint: `Run: chmod +x ${path}` });
  }
  const firstLine = /^[ \t]*([^\s#;].*)/m.exec(text)?.[1] ?? '';
  const isYaml = /^\.(ya?ml|json)$/.test(ending) || (ending !== '.ini' && YAML_START.test(firstLine));
  if (sopsValues && !isYaml) throw new InputError([unsupported(`SOPS for INI inventories (${path})`, 'Use YAML.')]);
  const parsed = isYaml ? (vaulted || sopsValues ? files.readYaml(path) : files.parseYaml(text, path)) : undefined;
  tree.problems.push(...(parsed?.problems ?? []));
  const vars = parsed ? readYamlInventory(parsed.value, path, tree) : readIni(text, path, tree);
  if (vaulted) files.keepSecret(vars);
}

async function readPath(path: string, options: InventoryOptions, tree: Tree): Promise<void> {
  tree.file = path;
  try {
    if (kindOf(path) === 'folder') {
      const names = visibleEntries(path).filter((name) => !IGNORED.test(name));
      for (const name of names) await readPath(join(path, name), options, tree);
    } else if (isProgram(path)) await readScript(path, options.runScript, tree);
    else readFile(path, options.files, tree);
  } catch (error) {
    tree.problems.push(...problemsOf(error));
  }
  tree.file = undefined;
}

/** Reads every group's and host's variables now, so that a mistake in them comes before any change. */
function checkVarsFolders(directories: readonly string[], folders: VarsFolders, files: ProjectFiles, tree: Tree): void {
  const owners = [
    ...[...tree.groups.keys()].map((name) => ['group_vars', name] as const),
    ...[...new Set([...tree.hosts.keys(), 'localhost'])].map((name) => ['host_vars', name] as const),
  ];
  for (const directory of new Set(directories)) {
    for (const [kind, name] of owners) {
      tree.attempt(undefined, () => {
        for (const path of folders.paths(directory, kind, name)) tree.attempt(undefined, () => files.readVars(path));
      });
    }
  }
}

async function readSources(
  sources: readonly string[],
  directories: readonly string[],
  options: InventoryOptions,
): Promise<Content> {
  const { files, playbookDirectory } = options;
  const tree = new Tree();
  for (const source of sources) {
    if (kindOf(source) !== undefined) {
      await readPath(source, options, tree);
    } else if (source.includes(',')) {
      const hosts = source.split(',').filter((host) => host.trim() !== '');
      for (const host of hosts) tree.attempt(undefined, () => tree.addHosts(host, tree.ungrouped));
    } else {
      const hint = `Give a file or a folder. For a list of hosts, end it with a comma: -i ${source},`;
      tree.problems.push({ message: `the inventory ${source} does not exist`, hint });
    }
  }
  tree.settle();
  const folders = new VarsFolders(files);
  checkVarsFolders([...directories, ...(playbookDirectory ? [resolve(playbookDirectory)] : [])], folders, files, tree);
  if (tree.problems.length > 0) throw new InputError(tree.problems);
  return { tree, folders };
}

/** Loads files, folders, programs and `a,b,` lists into one inventory. Throws InputError with every mistake. */
export async function loadInventory(given: readonly string[], options: InventoryOptions): Promise<Inventory> {
  const sources = given.map((source) => (kindOf(source) ? resolve(source) : source));
  const directories = sources.filter(kindOf).map((source) => (kindOf(source) === 'folder' ? source : dirname(source)));
  const read = (): Promise<Content> => readSources(sources, directories, options);
  return new LoadedInventory(await read(), {
    sources,
    directories,
    playbookDirectory: options.playbookDirectory,
    read,
  });
}
