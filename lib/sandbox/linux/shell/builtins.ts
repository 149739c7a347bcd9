import type { Files } from '../files.ts';
import { integerOf } from './arithmetic.ts';
import type { Streams } from './streams.ts';
import { Failure, unsimulated } from './syntax.ts';

/** What a built-in command may read, change and run in the shell that calls it. */
interface CallingShell {
  readonly files: Files;
  readonly streams: Streams;
  readonly variables: Map<string, string>;
  readonly exported: Set<string>;
  readonly options: Set<string>;
  readonly status: number;
  positional: string[];
  exitTrap: string;
  lookUp(name: string): string | undefined;
  split(text: string): string[];
  locate(name: string): string | undefined;
  call(words: string[]): Promise<number>;
  evaluate(script: string): Promise<number>;
}

/** Gives its exit code, or nothing for 0. */
type Builtin = (args: string[], shell: CallingShell) => unknown;

/** Leaves the shell, a function or a loop. */
export class Jump extends Error {
  constructor(
    readonly kind: 'exit' | 'return' | 'break' | 'continue',
    readonly status: number,
  ) {
    super(kind);
  }
}

const ESCAPES: Record<string, string> = { n: '\n', t: '\t', r: '\r', '\\': '\\' };

export function unescaped(text: string): string {
  return text.replace(/\\([0-7]{1,3}|.)/g, (all, code: string) =>
    /\d/.test(code) ? String.fromCharCode(Number.parseInt(code, 8)) : (ESCAPES[code] ?? all),
  );
}

export const printf: Builtin = ([format = '', ...args], { streams }) => {
  const convert = (all: string, kind: string): string => {
    if (kind === '%') return kind;
    if (kind === 's') return args.shift() ?? '';
    if (kind === 'd' || kind === 'o') return integerOf(args.shift() ?? '0').toString(kind === 'o' ? 8 : 10);
    throw unsimulated(`the format ${all}`);
  };
  for (let left = Number.POSITIVE_INFINITY; args.length < left && (args.length > 0 || left === Infinity); ) {
    left = args.length;
    streams.print(unescaped(format).replace(/%(.)/g, convert));
  }
};

export const echo: Builtin = (args, { streams }) =>
  streams.print(unescaped(args[0] === '-n' ? args.slice(1).join(' ') : `${args.join(' ')}\n`));

const COMPARISONS: Record<string, (a: number, b: number) => boolean> = {
  '-eq': (a, b) => a === b,
  '-ne': (a, b) => a !== b,
  '-lt': (a, b) => a < b,
  '-le': (a, b) => a <= b,
  '-gt': (a, b) => a > b,
  '-ge': (a, b) => a >= b,
};

function holds(args: string[], shell: CallingShell): boolean {
  const [first = '', second = '', third = ''] = args;
  const { files } = shell;
  if (args.length < 2) return first !== '';
  if (args.length === 3 && (second === '=' || second === '!=')) return (first === third) === (second === '=');
  const compare = args.length === 3 && COMPARISONS[second];
  if (compare) return compare(Number(first), Number(third));
  if (first === '!') return !holds(args.slice(1), shell);
  if (args.length === 2) {
    if (first === '-n' || first === '-z') return (second === '') === (first === '-z');
    if (first === '-h' || first === '-L') return files.find(second, false)?.kind === 'link';
    if (first === '-e') return files.find(second) !== undefined;
    if (first === '-s') return Boolean(files.find(second)?.content);
    if (first === '-f' || first === '-d') return files.find(second)?.kind === (first === '-f' ? 'file' : 'folder');
    if (/^-[rwx]$/.test(first)) return files.may(first.slice(1), second);
  }
  throw unsimulated(`the test "${args.join(' ')}"`);
}

export const test: Builtin = (args, shell) => Number(!holds(args, shell));

const set: Builtin = (args, shell) => {
  while (/^[-+][a-z]/.test(args[0] ?? '')) {
    const [sign, ...letters] = args.shift() ?? '';
    for (const option of letters.map((letter) => (letter === 'o' ? `${args.shift()}` : letter))) {
      shell.options[sign === '-' ? 'add' : 'delete'](option);
    }
  }
  if (args.length > 0) shell.positional = args.slice(args[0] === '--' ? 1 : 0);
};

const read: Builtin = async (args, shell) => {
  const line = await shell.streams.input.line();
  const names = args.filter((arg) => arg !== '-r');
  const fields = shell.split(line.replace(/\n$/, '')).filter(Boolean);
  for (const [index, name] of names.entries()) {
    shell.variables.set(name, index < names.length - 1 ? (fields[index] ?? '') : fields.slice(index).join(' '));
  }
  return Number(!line.endsWith('\n'));
};

const exportVariables: Builtin = (args, shell) => {
  for (const [name = '', ...value] of args.map((arg) => arg.split('='))) {
    shell.exported.add(name);
    if (value.length > 0) shell.variables.set(name, value.join('='));
  }
};

const cd: Builtin = (args, shell) => {
  const folder = args.find((arg) => arg !== '--') ?? `${shell.lookUp('HOME')}`;
  const { files } = shell;
  if (files.find(folder)?.kind !== 'folder' || !files.may('x', folder)) throw new Failure(`can't cd to ${folder}`, 2);
  files.folder = files.resolve(folder);
};

const umask: Builtin = ([mask], { files, streams }) => {
  if (mask) files.umask = Number.parseInt(mask, 8);
  else streams.print(`${files.umask.toString(8).padStart(4, '0')}\n`);
};

const command: Builtin = (args, shell) => {
  const [flag, name = ''] = args;
  if (flag !== '-v') return shell.call(args);
  const found = BUILTINS.has(name) ? name : shell.locate(name);
  return found ? shell.streams.print(`${found}\n`) : 127;
};

const trap: Builtin = ([action = '', ...signals], shell) => {
  if (signals.includes('EXIT') || signals.includes('0')) shell.exitTrap = action === '-' ? '' : action;
};

function jump(kind: Jump['kind']): [string, Builtin] {
  return [kind, ([status], shell) => Promise.reject(new Jump(kind, Number(status ?? shell.status)))];
}

export const BUILTINS: ReadonlyMap<string, Builtin> = new Map([
  ...(['exit', 'return', 'break', 'continue'] as const).map(jump),
  ...Object.entries<Builtin>({
    ...{ printf, echo, test, set, read, cd, umask, command, trap, export: exportVariables },
    ':': () => 0,
    true: () => 0,
    false: () => 1,
    '[': (args, shell) => test(args.slice(0, -1), shell),
    eval: (args, shell) => shell.evaluate(args.join(' ')),
    '.': ([path = ''], shell) => shell.evaluate(shell.files.read(path)),
    exec: async (args, shell) => Promise.reject(new Jump('exit', await shell.call(args))),
    shift: ([count = '1'], shell) => shell.positional.splice(0, Number(count)),
    unset: (names, shell) => names.map((name) => shell.variables.delete(name)),
    pwd: (_, { files, streams }) => streams.print(`${files.folder}\n`),
  }),
]);
