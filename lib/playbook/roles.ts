import { basename, dirname, join, resolve } from 'node:path';
import type { Position } from '../common/errors.ts';
import { didYouMean } from '../common/suggest.ts';
import { isMapping, type Vars } from '../common/values.ts';
import { Computed } from '../template/types.ts';
import { inCollections } from './collections.ts';
import { Entry, entriesOf } from './entry.ts';
import { fixedName } from './fixed-name.ts';
import { BLOCK_KEYWORDS, noteCollections } from './keywords.ts';
import { attempt, descend, type Loading, readDocument } from './loading.ts';
import { mergeVars, setEntry } from './positions.ts';
import { readRoleSpec, readSpecs, validationTask } from './role-spec.ts';
import { SHIPPED_PREFIX, shippedRolesFolder } from './shipped.ts';
import { baseOf, blockOf } from './step-base.ts';
import type { BlockStep, Role, Step, StepBase } from './types.ts';
import { unsupportedKeyword } from './unsupported.ts';
import { kindOf, SOPS_ENDINGS, varsCandidates, varsFilesAt, visibleEntries } from './vars-folder.ts';

const PARTS = ['tasks', 'handlers', 'defaults', 'vars'] as const;
type Part = (typeof PARTS)[number];

export const ROLE_OPTIONS: readonly string[] = [
  ...['name', 'role', 'allow_duplicates', 'public', 'rolespec_validate'],
  ...PARTS.map((part) => `${part}_from`),
];

interface RoleOptions {
  /** The files to read in place of `main`. */
  from: Partial<Record<Part, string>>;
  allowDuplicates?: boolean;
  /** Whether the role's defaults and vars reach the rest of the play. */
  exposed: boolean;
  skipSpec?: boolean;
}

export interface RoleUse extends RoleOptions {
  name: string;
  params: Vars;
  base: StepBase;
  position: Position;
  isDependency?: boolean;
}

/** Reads the options of `import_role` or `include_role`. */
export function roleOptions(options: Entry, exposed: boolean): RoleOptions {
  const from: RoleOptions['from'] = {};
  for (const part of PARTS) {
    const written = options.text(`${part}_from`);
    if (written !== undefined) from[part] = written;
  }
  return {
    from,
    allowDuplicates: options.fixedFlag('allow_duplicates') ?? true,
    exposed: options.fixedFlag('public') ?? exposed,
    skipSpec: options.fixedFlag('rolespec_validate') === false,
  };
}

function findRole({ name, position }: RoleUse, loading: Loading): Pick<Role, 'path' | 'collection'> | undefined {
  const homes = [...new Set([join(loading.directory, 'roles'), ...loading.settings.rolesPath])];
  const shipped = name.startsWith(SHIPPED_PREFIX) ? [shippedRolesFolder()] : [];
  const folders = [...homes, ...(loading.role ? [dirname(loading.role.path)] : []), loading.directory, ...shipped];
  const found = [
    ...inCollections(name, 'roles', loading).map((each) => ({ ...each, path: join(each.folder, each.name) })),
    ...folders.map((folder) => ({ path: resolve(folder, name), collection: undefined })),
  ].find(({ path }) => kindOf(path) === 'folder');
  if (found) return found;
  const known = [...homes, shippedRolesFolder()].flatMap((folder) =>
    kindOf(folder) === 'folder' ? visibleEntries(folder) : [],
  );
  const hint =
    didYouMean(name, known) ?? `Roles are sought in ${homes.join(', ')}. Install one from Galaxy with ansible-galaxy.`;
  loading.problems.push({ message: `the role "${name}" does not exist`, hint, position });
  return undefined;
}

function partFiles(path: string, part: Part, use: RoleUse, loading: Loading): string[] {
  const name = use.from[part];
  const candidates = varsCandidates(join(path, part), name ?? 'main');
  const found = candidates.find((candidate) => kindOf(candidate) === 'file');
  const holdsVariables = part === 'defaults' || part === 'vars';
  const [folder] = holdsVariables ? candidates : [];
  const encrypted =
    holdsVariables && !use.name.startsWith(SHIPPED_PREFIX)
      ? varsCandidates(join(path, part), name ?? 'main', SOPS_ENDINGS)
      : [];
  if (found !== undefined) return [found, ...encrypted];
  if (folder !== undefined) return [...varsFilesAt(folder), ...encrypted];
  if (name !== undefined && encrypted.length === 0) {
    loading.problems.push({ message: `the role "${use.name}" has no ${part}/${name}`, position: use.position });
  }
  return encrypted;
}

function readMeta(path: string, use: RoleUse, loading: Loading): Entry {
  const [file] = varsCandidates(join(path, 'meta'), 'main');
  const value = file === undefined ? {} : (readDocument(loading, file, use.position) ?? {});
  const position = file === undefined ? use.position : { file, line: 1 };
  if (!isMapping(value)) loading.problems.push({ message: "a role's meta file must hold a mapping", position });
  const meta = new Entry(isMapping(value) ? value : {}, position, loading.problems);
  meta.allowOnly(
    ['dependencies', 'allow_duplicates', 'galaxy_info', 'argument_specs', 'collections'],
    "in a role's meta file",
  );
  noteCollections(meta, loading);
  return meta;
}

/** The entry points for which the role in this folder has a spec, each read for its mistakes. */
export function entryPointsOf(path: string, use: RoleUse, loading: Loading): string[] {
  const meta = readMeta(path, use, loading);
  return (readSpecs(path, meta, loading)?.keys ?? []).filter((name) => readRoleSpec(path, name, meta, loading));
}

/** Uses with a value that is not read until the run, such as Vault's, count as the same only if written in one place. */
function identityOf(parts: unknown[], position: Position): string {
  return JSON.stringify(parts, (_, value: unknown) => (value instanceof Computed ? position : value));
}

export function loadRole(use: RoleUse, outer: Loading): { block: BlockStep; source: string } | undefined {
  const { position, base, params, from } = use;
  const { path, collection } = findRole(use, outer) ?? {};
  if (path === undefined) return undefined;
  outer.sources.folders.add(path);
  if (collection) outer.sources.collections.add(collection);
  const source = from.tasks === undefined ? path : join(path, 'tasks', from.tasks);
  const entered = descend(outer, source, position);
  if (!entered) return undefined;

  const meta = readMeta(path, use, entered);
  const variables = (part: Part): Vars[] =>
    partFiles(path, part, use, entered).map(
      (file) => attempt(entered, position, () => entered.files.readVars(file)) ?? {},
    );
  const [defaults, vars] = [variables('defaults'), variables('vars')];
  const { when, tags, vars: given } = base.keywords;
  const role: Role = {
    name: basename(path),
    path,
    collection,
    isDependency: use.isDependency,
    defaults: {},
    vars: {},
    params,
    identity: identityOf([path, params, from, when, tags, given], position),
    repeats: use.allowDuplicates ?? meta.fixedFlag('allow_duplicates') ?? false,
    shipped: basename(path).startsWith(SHIPPED_PREFIX),
    spec: use.skipSpec ? undefined : readRoleSpec(path, from.tasks ?? 'main', meta, entered),
  };
  const known = {
    play: entered.vars.play,
    defaults: [...entered.vars.defaults, ...defaults],
    inner: [...vars, ...entered.vars.inner, given ?? {}, params],
  };
  const found = use.exposed ? entered.found : { ...entered.found, roles: [] };
  const loading: Loading = { ...entered, role, vars: known, found };

  const dependencies = readRoleList(meta, 'dependencies', loading);
  role.defaults = mergeVars([...dependencies.map((block) => block.role?.defaults ?? {}), ...defaults]);
  role.vars = mergeVars([...dependencies.map((block) => block.role?.vars ?? {}), ...vars]);
  found.roles.push(role);

  const steps = (part: Part): Step[] =>
    partFiles(path, part, use, loading).flatMap((file) =>
      loading.readStepsFile(file, position, { ...loading, inHandlers: part === 'handlers' }),
    );
  const handlers = steps('handlers');
  if (handlers.length > 0) found.handlers.push({ ...blockOf({ ...base, written: undefined }, handlers), role });
  // A shipped role's variables are checked before the run, which spares every host a task.
  const validation = role.spec && !role.shipped ? [validationTask(role, role.spec)] : [];
  return { block: { ...blockOf(base, [...dependencies, ...validation, ...steps('tasks')]), role }, source };
}

/** The entries of a play's `roles` or a role's `dependencies`. Keys that are not keywords are the role's parameters. */
export function readRoleList(owner: Entry, key: string, loading: Loading): BlockStep[] {
  return entriesOf(owner.get(key), 'role', owner.at(key), loading.problems, 'role').flatMap((entry) => {
    const params: Vars = {};
    for (const name of entry.keys.filter((each) => each !== 'role' && !BLOCK_KEYWORDS.includes(each))) {
      const refusal = unsupportedKeyword(name);
      if (refusal) entry.report(name, refusal);
      else setEntry(params, name, entry.values[name], entry.at(name));
    }
    const written = entry.text('role') ?? entry.text('name');
    if (written === undefined) entry.report('role', { message: 'a role needs a name', hint: 'Write role: NAME.' });
    const name = written === undefined ? undefined : fixedName(loading, written, entry.position);
    if (name === undefined) return [];
    const use = { name, params, base: baseOf(entry, loading), position: entry.position, from: {}, exposed: true };
    return loadRole({ ...use, isDependency: key === 'dependencies' }, loading)?.block ?? [];
  });
}
