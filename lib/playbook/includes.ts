import { dirname, join } from 'node:path';
import { InputError, type Position } from '../common/errors.ts';
import type { Action } from './action.ts';
import type { Entry } from './entry.ts';
import { fixedName } from './fixed-name.ts';
import { BLOCK_KEYWORDS, isLoopKeyword, readKeywords, readLoop } from './keywords.ts';
import { descend, findFile, type Loading } from './loading.ts';
import { loadRole, ROLE_OPTIONS, type RoleUse, roleOptions } from './roles.ts';
import { blockOf, inside } from './step-base.ts';
import type { BlockStep, Included, IncludeStep, Step, StepBase, Target } from './types.ts';

const TASK_ONLY = ['register', 'changed_when', 'failed_when', 'until', 'retries', 'delay', 'async', 'poll'];
const FOR_INCLUDES = ['name', 'vars', 'when', 'tags', 'ignore_errors', 'no_log', 'run_once', 'timeout', 'collections'];

/** The options of an import or include, and the unrendered name of its file or role. */
function readTarget(entry: Entry, { key, module, args }: Action): { options: Entry; target: string } | undefined {
  if (typeof args === 'string') return entry.report(key, { message: `the options of ${module} must be written out` });
  const options = entry.inner(args, key);
  const ofRole = module.endsWith('role');
  const allowed = [...(ofRole ? ROLE_OPTIONS : ['file']), ...(module.startsWith('include') ? ['apply'] : [])];
  options.allowOnly(allowed, `in ${module}`, 'Variables go under vars, beside it.');
  for (const keyword of TASK_ONLY.filter((each) => entry.has(each))) {
    entry.report(keyword, { message: `${module} does not take ${keyword}`, hint: 'Put it on the tasks inside.' });
  }
  const target = ofRole ? (options.text('name') ?? options.text('role')) : options.text('file');
  if (target) return { options, target };
  return entry.report(key, { message: `${module} needs ${ofRole ? 'the name of a role' : 'a file'}` });
}

function findTasks(loading: Loading, name: string, position: Position): string | undefined {
  const { role, directory } = loading;
  const ofRole = role ? [join(role.path, loading.inHandlers ? 'handlers' : 'tasks'), join(role.path, 'tasks')] : [];
  return findFile(loading, name, [dirname(position.file), ...ofRole, directory, join(directory, 'tasks')], position);
}

function listening(steps: Step[], topics: string[] | undefined): Step[] {
  if (!topics) return steps;
  return steps.map((step) =>
    step.kind === 'block'
      ? { ...step, steps: listening(step.steps, topics) }
      : { ...step, listen: [...(step.listen ?? []), ...topics] },
  );
}

/** `import_tasks` or `import_role`, which become a block. */
export function readImport(entry: Entry, base: StepBase, action: Action, outer: Loading): BlockStep | undefined {
  const { module } = action;
  for (const key of entry.keys.filter(isLoopKeyword)) {
    entry.report(key, { message: `${module} cannot loop`, hint: `Use ${module.replace('import', 'include')}.` });
  }
  const loading = inside(outer, base);
  const position = entry.at(action.key);
  const read = readTarget(entry, action);
  const name = read && fixedName(loading, read.target, position);
  if (!read || name === undefined) return undefined;
  if (module === 'import_role') {
    const use = roleOptions(read.options, true);
    const from = Object.entries(use.from).map(([part, file]) => [part, fixedName(loading, file, position)]);
    return loadRole({ ...use, from: Object.fromEntries(from), name, base, position, params: {} }, loading)?.block;
  }
  const path = findTasks(loading, name, position);
  const inner = path === undefined ? undefined : descend(loading, path, position);
  if (path === undefined || !inner) return undefined;
  return blockOf(base, listening(loading.readStepsFile(path, position, inner), base.listen));
}

function includeTasks(name: string, position: Position, loading: Loading): Pick<Included, 'block' | 'source'> {
  const source = findTasks(loading, name, position);
  const steps = source === undefined ? [] : loading.readStepsFile(source, position, { ...loading, chain: [source] });
  return { block: blockOf({ position, keywords: {} }, steps), source };
}

function includeRole(use: RoleUse, loading: Loading): Pick<Included, 'block' | 'source'> {
  return loadRole(use, loading) ?? { block: blockOf(use.base, []) };
}

/** `include_tasks` or `include_role`, which are loaded when the run reaches them. */
export function readInclude(entry: Entry, base: StepBase, action: Action, outer: Loading): IncludeStep | undefined {
  for (const key of entry.keys.filter((each) => BLOCK_KEYWORDS.includes(each) && !FOR_INCLUDES.includes(each))) {
    const hint = `Put it under apply, or use ${action.module.replace('include', 'import')}.`;
    entry.report(key, { message: `${action.module} does not take ${key}`, hint });
  }
  const read = readTarget(entry, action);
  if (!read) return undefined;
  const apply = read.options.mapping('apply');
  apply?.allowOnly(BLOCK_KEYWORDS, 'in apply');
  const position = entry.at(action.key);
  const use = action.module === 'include_role' ? roleOptions(read.options, false) : undefined;

  const loaded = new Map<string, Included>();
  function inspect({ name, ...from }: Target): Included {
    const key = JSON.stringify([name, from]);
    const known = loaded.get(key);
    if (known) return known;
    const found: Loading['found'] = { roles: [], handlers: [] };
    const loading: Loading = { ...inside(outer, base), problems: [], chain: [], imports: { count: 0 }, found };
    const content = use
      ? includeRole({ ...use, name, from, position, base: { position, keywords: {} }, params: {} }, loading)
      : includeTasks(name, position, loading);
    const handlers = [blockOf({ position, keywords: { vars: base.keywords.vars } }, found.handlers)];
    const included = { ...content, handlers, roles: found.roles, problems: loading.problems };
    loaded.set(key, included);
    return included;
  }

  return {
    ...base,
    kind: 'include',
    target: { name: read.target, ...use?.from },
    loop: readLoop(entry),
    apply: apply ? readKeywords(apply, inside(outer, base)) : {},
    inspect,
    load(target) {
      const included = inspect(target);
      if (included.problems.length > 0) throw new InputError(included.problems);
      return included;
    },
  };
}
