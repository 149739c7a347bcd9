import { dirname, resolve } from 'node:path';
import type { Position } from '../common/errors.ts';
import { closest } from '../common/suggest.ts';
import { asList } from '../common/values.ts';
import { inCollections } from './collections.ts';
import { type Entry, entriesOf, isTemplate } from './entry.ts';
import { fixedKeyword, fixedName } from './fixed-name.ts';
import { COMMON_KEYWORDS, readKeywords } from './keywords.ts';
import { descend, findFile, type Loading, readDocument } from './loading.ts';
import { readGatherer, readPrompts, START_KEYWORDS } from './play-start.ts';
import { mergeVars } from './positions.ts';
import { readRoleList } from './roles.ts';
import { SHIPPED_PREFIX, shippedPlaybooks } from './shipped.ts';
import { type PlaybookOptions, startLoading } from './start-loading.ts';
import { readSteps } from './steps.ts';
import type { Keywords, Play, Playbook, Step } from './types.ts';
import { kindOf, varsCandidates } from './vars-folder.ts';

const PLAY_KEYWORDS = [
  ...COMMON_KEYWORDS,
  ...START_KEYWORDS,
  ...['hosts', 'vars_files', 'roles', 'pre_tasks', 'tasks', 'post_tasks', 'handlers'],
  ...['strategy', 'order', 'serial', 'max_fail_percentage', 'force_handlers'],
];
const IMPORT_KEY = /^(ansible\.(builtin|legacy)\.)?import_playbook$/;

/** Adds what an `import_playbook` gives to each play in it. */
function within(around: Keywords, own: Keywords): Keywords {
  return {
    ...own,
    vars: mergeVars([own.vars ?? {}, around.vars ?? {}]),
    when: [...(around.when ?? []), ...(own.when ?? [])],
    tags: [...(around.tags ?? []), ...(own.tags ?? [])],
  };
}

function readVarsFiles(entry: Entry): string[][] {
  const files = asList(entry.get('vars_files')).map((alternatives) => asList(alternatives));
  if (files.every((names) => names.every((name) => typeof name === 'string'))) return files;
  return entry.report('vars_files', { message: 'vars_files must be a list of file names' }) ?? [];
}

function readSerial(entry: Entry): unknown {
  const serial = entry.get('serial');
  if (asList(serial).every((size) => isTemplate(size) || /^-?\d+(\.\d+)?%?$/.test(String(size)))) return serial;
  return entry.report('serial', { message: 'serial must be a number, a percentage or a list of them' });
}

function readPlay(entry: Entry, around: Keywords, outer: Loading): Play {
  const looksLikeTask = entry.keys.some((key) => outer.tasks.resolve(key) !== undefined);
  entry.allowOnly(PLAY_KEYWORDS, 'in a play', looksLikeTask ? 'Tasks go under the tasks of a play.' : undefined);
  const hosts = entry.words('hosts');
  if (asList(entry.get('hosts')).join('') === '') {
    entry.report('hosts', { message: 'a play needs hosts', hint: 'Add hosts: all, a group, or localhost.' });
  }

  const varsFiles = readVarsFiles(entry);
  const settings = outer.shipped ? undefined : outer.settings;
  const own = readKeywords(entry, { ...outer, vars: { ...outer.vars, play: around.vars ?? {} }, varsFiles });
  const keywords = within(around, { ...settings?.keywords, ...own });
  outer.sources.folders.add(outer.directory);
  const found: Loading['found'] = { roles: [], handlers: [] };
  const loading: Loading = { ...outer, found, vars: { ...outer.vars, play: keywords.vars ?? {} }, varsFiles };
  const section = (key: string): Step[] =>
    readSteps(entry.get(key), entry.at(key), { ...loading, inHandlers: key === 'handlers' });
  const roles = readRoleList(entry, 'roles', loading);
  const [preTasks, tasks, postTasks] = [section('pre_tasks'), section('tasks'), section('post_tasks')];
  const handlers = section('handlers');
  const { gatherer, asked } = readGatherer(entry, loading);
  const fixed = (key: string): Entry => fixedKeyword(loading, entry, key);
  return {
    name: entry.text('name'),
    position: entry.position,
    written: entry.values,
    directory: loading.directory,
    shipped: loading.shipped,
    hosts: hosts?.length === 1 ? hosts[0] : (hosts ?? []),
    keywords,
    varsFiles,
    roles: found.roles,
    strategy: fixed('strategy').choice('strategy', ['linear', 'free']) ?? settings?.strategy ?? 'linear',
    order:
      fixed('order').choice('order', ['inventory', 'reverse_inventory', 'sorted', 'reverse_sorted']) ?? 'inventory',
    serial: readSerial(entry),
    maxFailPercentage: entry.number('max_fail_percentage'),
    forceHandlers: fixed('force_handlers').fixedFlag('force_handlers') ?? outer.settings.forceHandlers ?? false,
    settings,
    prompts: readPrompts(entry, loading),
    gatherer,
    preTasks: gatherer && asked ? [gatherer, ...preTasks] : preTasks,
    tasks: [...roles, ...tasks],
    postTasks,
    handlers: [...found.handlers, ...handlers],
  };
}

interface PlaybookFile {
  path: string;
  shipped: boolean;
}

/** `ichor.NAME` is the project's `ichor.NAME.yaml`, or else the package's playbook. The former may import the latter. */
function findShipped(
  name: string,
  position: Position,
  { directory, chain, problems }: Loading,
): PlaybookFile | undefined {
  const own = varsCandidates(directory, name).find((path) => kindOf(path) === 'file' && !chain.includes(path));
  if (own !== undefined) return { path: own, shipped: false };
  const playbooks = shippedPlaybooks();
  const short = name.slice(SHIPPED_PREFIX.length);
  const path = playbooks.get(short);
  if (path !== undefined) return { path, shipped: true };
  const match = closest(short.replace(/\.ya?ml$/, ''), playbooks.keys());
  const names = [...playbooks.keys()].map((each) => SHIPPED_PREFIX + each);
  const hint = match ? `did you mean ${SHIPPED_PREFIX}${match}?` : `There are: ${names.join(', ')}.`;
  problems.push({ message: `there is no shipped playbook "${name}"`, hint, position });
  return undefined;
}

function findImported(name: string, position: Position, loading: Loading): PlaybookFile | undefined {
  if (name.startsWith(SHIPPED_PREFIX)) return findShipped(name, position, loading);
  const inCollection = inCollections(name, 'playbooks', loading).flatMap(({ folder, name: own }) =>
    varsCandidates(folder, own),
  );
  const path = inCollection[0] ?? findFile(loading, name, [dirname(position.file)], position);
  return path === undefined ? undefined : { path, shipped: false };
}

function importPlaybook(entry: Entry, key: string, around: Keywords, loading: Loading): Play[] {
  entry.allowOnly([key, 'name', 'vars', 'when', 'tags'], 'beside import_playbook', 'Put it in the plays themselves.');
  const keywords = within(around, readKeywords(entry, loading));
  const position = entry.at(key);
  const name = fixedName(
    { ...loading, vars: { ...loading.vars, play: keywords.vars ?? {} } },
    entry.text(key) ?? '',
    position,
  );
  const file = name === undefined ? undefined : findImported(name, position, loading);
  const inner = file && descend(loading, file.path, position);
  if (!file || !inner) return [];
  const { path, shipped } = file;
  // The user's files must resolve from a shipped play as they would from a copy of it.
  const directory = shipped ? loading.directory : dirname(path);
  return readPlays(path, keywords, { ...inner, directory, shipped }, position);
}

function readPlays(path: string, around: Keywords, loading: Loading, from?: Position): Play[] {
  const document = readDocument(loading, path, from);
  const position = { file: path, line: 1 };
  if (document === null || (Array.isArray(document) && document.length === 0)) {
    const hint = 'A playbook is a list of plays, each with hosts and tasks.';
    loading.problems.push({ message: 'the playbook is empty', hint, position });
  }
  return entriesOf(document, 'play', position, loading.problems).flatMap((entry) => {
    const key = entry.keys.find((each) => IMPORT_KEY.test(each));
    return key === undefined ? [readPlay(entry, around, loading)] : importPlaybook(entry, key, around, loading);
  });
}

/** Loads a playbook with all that it imports. Mistakes are collected in `problems`, not thrown. */
export function loadPlaybook(file: string, options: PlaybookOptions): Playbook {
  const path = resolve(file);
  const loading = { ...startLoading(dirname(path), options), chain: [path] };
  return { file: path, plays: readPlays(path, {}, loading), problems: loading.problems };
}
