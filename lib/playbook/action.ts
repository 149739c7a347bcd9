import { TURN_ON_MODULES, withoutBuiltin } from '../common/ansible-modules.ts';
import { problemsOf } from '../common/errors.ts';
import { closest, didYouMean } from '../common/suggest.ts';
import { isMapping, type Vars } from '../common/values.ts';
import { Computed } from '../template/types.ts';
import { type Entry, isTemplate } from './entry.ts';
import { parseKeyValues } from './key-value.ts';
import { BLOCK_KEYWORDS, isLoopKeyword } from './keywords.ts';
import type { Loading } from './loading.ts';
import { mergeVars } from './positions.ts';
import type { TaskNames } from './types.ts';
import { isNoModule, unsupportedKeyword, unsupportedModule } from './unsupported.ts';

export const TASK_KEYWORDS: readonly string[] = [
  ...BLOCK_KEYWORDS,
  ...[
    'args',
    'register',
    'loop',
    'with_items',
    'loop_control',
    'changed_when',
    'failed_when',
    'until',
    'retries',
    'delay',
    'async',
    'poll',
  ],
];

/** What looks like a task but shapes the playbook. */
const DIRECTIVES = ['import_tasks', 'include_tasks', 'import_role', 'include_role', 'meta'];
const COMMAND_OPTIONS = ['chdir', 'creates', 'removes', 'stdin', 'executable', 'stdin_add_newline', 'strip_empty_ends'];

/** For tasks that take free text: the parameter that gets it, and the `key=value` words that are picked out of it. */
const FREE_FORM: Record<string, { param: string; options?: readonly string[] }> = {
  command: { param: 'cmd', options: COMMAND_OPTIONS },
  shell: { param: 'cmd', options: COMMAND_OPTIONS },
  raw: { param: 'cmd', options: ['executable'] },
  script: { param: 'cmd', options: ['chdir', 'creates', 'removes', 'executable', 'decrypt'] },
  zx: { param: 'script', options: [] },
  include_vars: { param: 'file' },
  include_tasks: { param: 'file' },
  import_tasks: { param: 'file' },
  meta: { param: 'meta' },
};

/** What a task does. */
export interface Action {
  /** The key under which it was written. */
  key: string;
  module: string;
  args: Vars | string;
}

function resolveName(written: string, tasks: TaskNames): string | undefined {
  const short = withoutBuiltin(written);
  return DIRECTIVES.includes(short) ? short : (tasks.resolve(written) ?? tasks.resolve(short));
}

function refuseTask(entry: Entry, key: string, written: string, tasks: TaskNames): undefined {
  const suggestion = didYouMean(withoutBuiltin(written), [...tasks.names(), ...DIRECTIVES, 'block']);
  const unknown = {
    message: `unknown task "${written}"`,
    hint: suggestion ?? `"ichor doc" lists the tasks. If it is a module of Ansible's: ${TURN_ON_MODULES}`,
  };
  return entry.report(key, unsupportedModule(written) ?? unknown);
}

function textArgs(entry: Entry, key: string, module: string, text: string): Vars | string | undefined {
  const freeForm = Object.hasOwn(FREE_FORM, module) ? FREE_FORM[module] : undefined;
  try {
    const { pairs, rest } = parseKeyValues(text, freeForm?.options);
    if (rest.trim() === '') return pairs;
    if (freeForm) return { ...pairs, [freeForm.param]: rest };
    if (rest === text && /^\{\{.*\}\}$/s.test(text.trim())) return text.trim();
    const hint = 'Write the parameters as a mapping, or as key=value with quotes around a value that has spaces.';
    return entry.report(key, { message: `${module} does not take free text`, hint });
  } catch (error) {
    for (const problem of problemsOf(error)) entry.report(key, problem);
    return undefined;
  }
}

function ownArgs(entry: Entry, key: string, module: string, written: unknown): Vars | string | undefined {
  if (written === undefined || isMapping(written)) return written ?? {};
  if (typeof written === 'string') return textArgs(entry, key, module, written);
  const param = Object.hasOwn(FREE_FORM, module) ? FREE_FORM[module]?.param : undefined;
  if (param !== undefined && written instanceof Computed) return { [param]: written };
  const hint = Array.isArray(written) ? 'Remove the dashes before them.' : 'If this is text, put it in quotes.';
  return entry.report(key, { message: `the parameters of ${module} must be a mapping`, hint });
}

function withArgsKeyword(entry: Entry, own: Vars | string): Vars | string | undefined {
  const extra = isTemplate(entry.get('args')) ? String(entry.get('args')) : entry.mapping('args')?.values;
  if (extra === undefined) return own;
  if (typeof own !== 'string' && typeof extra !== 'string') return mergeVars([extra, own]);
  if (typeof own !== 'string' && Object.keys(own).length === 0) return extra;
  const hint = 'Give all of them in one template, using the combine filter.';
  return entry.report('args', { message: 'parameters from a template cannot be mixed with others', hint });
}

/** Splits what `action` or `local_action` holds into the task's name and its parameters. */
function splitAction(written: unknown): [string, unknown] {
  if (isMapping(written)) {
    const { module, ...args } = written;
    const [name, text] = splitAction(String(module ?? ''));
    return [name, Object.keys(args).length > 0 ? args : text];
  }
  const [, name = '', text] = /^\s*(\S*)\s*(.+)?$/s.exec(String(written)) ?? [];
  return [name, text];
}

/** The key that names the task. Failing a known one, the key that looks least like a misspelt keyword. */
function actionKey(entry: Entry, tasks: TaskNames): string | undefined {
  const candidates = entry.keys.filter(
    (key) => !TASK_KEYWORDS.includes(key) && key !== 'listen' && !isLoopKeyword(key) && !unsupportedKeyword(key),
  );
  const [known, second] = candidates.filter((key) => /^(local_)?action$/.test(key) || resolveName(key, tasks));
  if (second === undefined) return known ?? candidates.find((key) => !closest(key, TASK_KEYWORDS)) ?? candidates[0];
  const hint = `Start a new task with "- ", or indent ${second} if it is a parameter.`;
  entry.report(second, { message: `one task cannot be both ${known} and ${second}`, hint });
  return known;
}

/** Finds what a task does, and refuses the keys that are neither that nor a keyword. */
export function readAction(entry: Entry, { tasks, inHandlers }: Loading): Action | undefined {
  const key = actionKey(entry, tasks);
  const others = entry.keys.filter((each) => isLoopKeyword(each) || resolveName(each, tasks));
  const allowed = [...TASK_KEYWORDS, ...others, ...(key === undefined ? [] : [key]), ...(inHandlers ? ['listen'] : [])];
  entry.allowOnly(allowed, 'in a task', key && `If it is a parameter, indent it under ${key}.`);
  if (key === undefined) {
    return entry.report('name', { message: 'this task does nothing', hint: 'Add a task such as debug or command.' });
  }
  const [name, written] = /^(local_)?action$/.test(key) ? splitAction(entry.get(key)) : [key, entry.get(key)];
  const module = resolveName(name, tasks) ?? (isNoModule(name) ? undefined : tasks.bridged(name));
  if (module === undefined) return refuseTask(entry, key, name, tasks);
  const own = ownArgs(entry, key, module, written);
  const args = own === undefined ? undefined : withArgsKeyword(entry, own);
  if (args === undefined) return undefined;
  const lacked = tasks.lackedParam(module, isMapping(args) ? Object.keys(args) : []);
  if (lacked === undefined) return { key, module, args };
  const theirs = tasks.bridged(`ansible.legacy.${module}`);
  if (theirs !== undefined) return { key, module: theirs, args };
  return entry.report(key, {
    message: `ichor's own ${module} does not take ${lacked}`,
    hint: `Leave it out, or use Ansible's. ${TURN_ON_MODULES}`,
  });
}
