import { didYouMean } from '../common/suggest.ts';
import { asList, isMapping, type Vars } from '../common/values.ts';
import { type Entry, isTemplate } from './entry.ts';
import { fixedKeyword } from './fixed-name.ts';
import type { Loading } from './loading.ts';
import type { Keywords, Loop } from './types.ts';
import { unsupported } from './unsupported.ts';

/** The keywords that a play, a role, a block and a task all take. */
export const COMMON_KEYWORDS: readonly string[] = [
  ...['name', 'vars', 'tags', 'environment', 'module_defaults', 'connection', 'remote_user', 'become', 'become_user'],
  ...['become_method', 'check_mode', 'diff', 'no_log', 'ignore_errors', 'any_errors_fatal', 'run_once', 'throttle'],
  ...['timeout', 'ignore_unreachable', 'collections'],
];
export const BLOCK_KEYWORDS: readonly string[] = [
  ...COMMON_KEYWORDS,
  'when',
  'notify',
  'delegate_to',
  'delegate_facts',
];

const CONNECTIONS = ['local', 'ssh', 'smart', 'paramiko', 'paramiko_ssh'];

function readTags(entry: Entry, loading: Loading, vars: Vars = {}): string[] | undefined {
  const own = { ...loading, vars: { ...loading.vars, inner: [...loading.vars.inner, vars] } };
  const tags = fixedKeyword(own, entry, 'tags').words('tags');
  return tags?.flatMap((tag) => tag.split(',')).map((tag) => tag.trim());
}

/** Short names of modules and roles are sought in these too, anywhere in the playbook. */
export function noteCollections(entry: Entry, { sources }: Loading): void {
  for (const name of entry.words('collections') ?? []) sources.collections.add(name);
}

function readVars(entry: Entry): Vars | undefined {
  const vars = entry.mapping('vars');
  for (const name of vars?.keys.filter((key) => !/^[A-Za-z_]\w*$/.test(key)) ?? []) {
    vars?.report(name, { message: `"${name}" is not a valid variable name`, hint: 'Use letters, digits and _.' });
  }
  return vars?.values;
}

function readEnvironment(entry: Entry): unknown {
  const value = entry.get('environment');
  if (asList(value).every((part) => isMapping(part) || isTemplate(part))) return value;
  return entry.report('environment', { message: 'environment must be a mapping', hint: 'Write NAME: value lines.' });
}

function readModuleDefaults(entry: Entry, { tasks }: Loading): Vars | undefined {
  const written = asList(entry.get('module_defaults'));
  if (written.length === 0) return undefined;
  if (!written.every(isMapping)) {
    return entry.report('module_defaults', { message: 'module_defaults must map task names to their parameters' });
  }
  const defaults: Vars = {};
  for (const group of written.map((values) => entry.inner(values, 'module_defaults'))) {
    for (const key of group.keys) {
      const name = key.startsWith('group/') ? undefined : (tasks.resolve(key) ?? tasks.bridged(key));
      if (name !== undefined) defaults[name] = isTemplate(group.get(key)) ? group.get(key) : group.mapping(key)?.values;
      else if (key.startsWith('group/')) group.report(key, unsupported(`action group "${key}"`, 'Name each task.'));
      else group.report(key, { message: `unknown task "${key}"`, hint: didYouMean(key, tasks.names()) });
    }
  }
  return defaults;
}

export function readKeywords(entry: Entry, loading: Loading): Keywords {
  noteCollections(entry, loading);
  const vars = readVars(entry);
  entry.choice('become_method', ['sudo']);
  const connection = entry.get('connection');
  const keywords: Keywords = {
    vars,
    when: entry.conditions('when'),
    tags: readTags(entry, loading, vars),
    notify: entry.words('notify'),
    environment: readEnvironment(entry),
    moduleDefaults: readModuleDefaults(entry, loading),
    connection: isTemplate(connection) ? connection : entry.choice('connection', CONNECTIONS),
    remoteUser: entry.text('remote_user'),
    become: entry.flag('become'),
    becomeUser: entry.text('become_user'),
    checkMode: entry.flag('check_mode'),
    diff: entry.flag('diff'),
    noLog: entry.flag('no_log'),
    ignoreErrors: entry.flag('ignore_errors'),
    ignoreUnreachable: entry.flag('ignore_unreachable'),
    anyErrorsFatal: entry.flag('any_errors_fatal'),
    runOnce: entry.flag('run_once'),
    delegateTo: entry.text('delegate_to'),
    delegateFacts: entry.flag('delegate_facts'),
    throttle: entry.number('throttle'),
    timeout: entry.number('timeout'),
  };
  return Object.fromEntries(Object.entries(keywords).filter(([, value]) => value !== undefined));
}

export function isLoopKeyword(key: string): boolean {
  return key === 'loop' || key.startsWith('with_');
}

const LOOP_CONTROLS = ['loop_var', 'index_var', 'label', 'pause', 'extended', 'extended_allitems', 'break_when'];

export function readLoop(entry: Entry): Loop | undefined {
  const [key, second] = entry.keys.filter(isLoopKeyword);
  const control = entry.mapping('loop_control');
  control?.allowOnly(LOOP_CONTROLS, 'in loop_control');
  if (key === undefined) return undefined;
  if (second !== undefined) entry.report(second, { message: `a task cannot have both ${key} and ${second}` });
  const items = entry.get(key);
  if (items === undefined || (key === 'loop' && !Array.isArray(items) && !isTemplate(items))) {
    const name = typeof items === 'string' ? items : 'a_list';
    const hint = isMapping(items) ? 'Use with_dict for a mapping.' : `For a variable, write ${key}: "{{ ${name} }}".`;
    entry.report(key, { message: `${key} must be a list`, hint });
  }
  return {
    items,
    lookup: key === 'loop' ? undefined : key.slice('with_'.length),
    variable: control?.variableName('loop_var') ?? 'item',
    indexVariable: control?.variableName('index_var'),
    label: control?.get('label'),
    pause: control?.number('pause'),
    extended: control?.flag('extended'),
    extendedAllItems: control?.flag('extended_allitems'),
    breakWhen: control?.conditions('break_when'),
  };
}
