import type { Position } from '../common/errors.ts';
import { type Action, readAction } from './action.ts';
import { type Entry, entriesOf } from './entry.ts';
import { readImport, readInclude } from './includes.ts';
import { BLOCK_KEYWORDS, readLoop } from './keywords.ts';
import { type Loading, readDocument } from './loading.ts';
import { positionAlong } from './positions.ts';
import { baseOf, blockOf, inside } from './step-base.ts';
import type { BlockStep, MetaStep, Step, StepBase, TaskStep } from './types.ts';
import { META_ACTIONS } from './types.ts';

const SECTIONS = ['block', 'rescue', 'always'];

function readBlock(entry: Entry, loading: Loading): BlockStep {
  const hint = 'A block cannot loop or register. Put its tasks in a file and use include_tasks.';
  entry.allowOnly([...BLOCK_KEYWORDS, ...SECTIONS], 'in a block', hint);
  if (!entry.has('block')) entry.report('rescue', { message: 'rescue and always need a block beside them' });
  const base = baseOf(entry, loading);
  const section = (key: string): Step[] => readSteps(entry.get(key), entry.at(key), inside(loading, base));
  return { ...blockOf(base, section('block')), rescue: section('rescue'), always: section('always') };
}

function readMeta(
  entry: Entry,
  base: StepBase,
  { key, args }: Action,
  { role, inHandlers }: Loading,
): Step | undefined {
  const meta = typeof args === 'string' ? args : (args.meta ?? '');
  const action = entry.inner({ meta }, key).choice('meta', [...META_ACTIONS, 'reset_connection']);
  if (readLoop(entry)) entry.report(key, { message: 'meta cannot loop' });
  if (action === 'end_role' && (!role || inHandlers))
    entry.report(key, { message: "end_role belongs among a role's tasks" });
  // The engine knows nothing of connections, so a task does it.
  if (action === 'reset_connection') return readTask(entry, base, { key, module: action, args: {} });
  return action && { ...base, kind: 'meta', action };
}

function readTask(entry: Entry, base: StepBase, { key, module, args }: Action): TaskStep {
  return {
    ...base,
    keywords: key === 'local_action' ? { ...base.keywords, delegateTo: 'localhost' } : base.keywords,
    kind: 'task',
    module,
    args,
    positionOf: (path) => positionAlong(args, path) ?? entry.at(key),
    register: entry.variableName('register'),
    loop: readLoop(entry),
    changedWhen: entry.conditions('changed_when'),
    failedWhen: entry.conditions('failed_when'),
    until: entry.conditions('until'),
    retries: entry.number('retries'),
    delay: entry.number('delay'),
    async: entry.number('async'),
    poll: entry.number('poll'),
  };
}

function readStep(entry: Entry, loading: Loading): Step {
  if (SECTIONS.some((key) => entry.has(key))) return readBlock(entry, loading);
  const action = readAction(entry, loading);
  const base = baseOf(entry, loading);
  // What could not be understood keeps its name, tags and conditions, so that they are still found and checked.
  const placeholder: MetaStep = { ...base, kind: 'meta', action: 'noop' };
  if (!action) return placeholder;
  if (action.module === 'meta') return readMeta(entry, base, action, loading) ?? placeholder;
  if (/^import_(tasks|role)$/.test(action.module)) return readImport(entry, base, action, loading) ?? placeholder;
  if (/^include_(tasks|role)$/.test(action.module)) return readInclude(entry, base, action, loading) ?? placeholder;
  return readTask(entry, base, action);
}

export function readSteps(list: unknown, position: Position, loading: Loading): Step[] {
  return entriesOf(list, 'task', position, loading.problems).map((entry) => readStep(entry, loading));
}

export function readStepsFile(path: string, from: Position, loading: Loading): Step[] {
  return readSteps(readDocument(loading, path, from), { file: path, line: 1 }, loading);
}
