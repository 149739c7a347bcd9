import { createHash } from 'node:crypto';
import { echo, printf, test, unescaped } from '../shell/builtins.ts';
import type { Program, Shell } from '../shell/index.ts';
import { asLines, linesOf } from '../shell/streams.ts';
import { unsimulated } from '../shell/syntax.ts';
import { type Options, withOptions } from './options.ts';

async function inputOf(paths: string[], { files, streams }: Shell): Promise<string> {
  return paths.length > 0 ? paths.map((path) => files.read(path)).join('') : streams.input.rest();
}

/** A program that turns its files, or else its input, into its output. */
function filter(spec: string, convert: (text: string, options: Options) => string): Program {
  return withOptions(spec, async (paths, shell, options) =>
    shell.streams.print(convert(await inputOf(paths, shell), options)),
  );
}

function checksum(algorithm: string): Program {
  return withOptions('', async (paths, shell) => {
    for (const path of paths.length > 0 ? paths : ['-']) {
      const bytes = await inputOf(path === '-' ? [] : [path], shell);
      shell.streams.print(`${createHash(algorithm).update(bytes, 'latin1').digest('hex')}  ${path}\n`);
    }
  });
}

function sorted(text: string, options: Options): string {
  const keyOf = (line: string): string => line.replace(new RegExp(`^(\\s*\\S+){${Number(options.k ?? 1) - 1}}`), '');
  const lines = linesOf(text).sort((a, b) => Number(keyOf(a) > keyOf(b)) - Number(keyOf(a) < keyOf(b)));
  if ('r' in options) lines.reverse();
  return asLines('u' in options ? [...new Set(lines)] : lines);
}

/** In a basic regular expression, some signs need a backslash to be special. */
function expressionOf(pattern: string, options: Options, flags = ''): RegExp {
  const basic = pattern.replace(/(\\?)([+?(){}|])/g, (_, backslash, sign) => (backslash ? sign : `\\${sign}`));
  const source = 'F' in options ? pattern.replace(/\W/g, '\\$&') : 'E' in options ? pattern : basic;
  if (/\[:\w+:\]/.test(source)) throw unsimulated('character classes');
  return new RegExp('x' in options ? `^(?:${source})$` : source, flags);
}

const grep = withOptions('q v x E F', async ([pattern = '', ...paths], shell, options) => {
  const expression = expressionOf(pattern, options);
  const lines = linesOf(await inputOf(paths, shell)).filter((line) => expression.test(line) !== 'v' in options);
  if (!('q' in options)) shell.streams.print(asLines(lines));
  return Number(lines.length === 0);
});

const sed = withOptions('i E', async ([script = '', ...paths], shell, options) => {
  const [, , pattern, replacement = '', flags] = /^s(.)((?:(?!\1).)+)\1((?:(?!\1|[\\&]).)*)\1(g?)$/.exec(script) ?? [];
  if (!pattern) throw unsimulated(`the script ${script}`);
  const edit = (text: string): string =>
    asLines(linesOf(text).map((line) => line.replace(expressionOf(pattern, options, flags), () => replacement)));
  if (!('i' in options)) shell.streams.print(edit(await inputOf(paths, shell)));
  else for (const path of paths) shell.files.write(path, edit(shell.files.read(path)));
});

const tr = withOptions('d', async ([set = ''], { streams }, options) => {
  if (!('d' in options) || /.-./.test(set)) throw unsimulated('more of tr than deleting single characters');
  const unwanted = unescaped(set);
  streams.print([...(await streams.input.rest())].filter((byte) => !unwanted.includes(byte)).join(''));
});

export const TEXT_PROGRAMS: Record<string, Program> = {
  ...{ echo, printf, test, grep, sed, tr },
  cat: filter('', (text) => text),
  sort: filter('r u k:', sorted),
  head: filter('n:', (text, { n = 10 }) => asLines(linesOf(text).slice(0, Number(n)))),
  tail: filter('n:', (text, { n = 10 }) => asLines(linesOf(text).slice(-Number(n)))),
  wc: filter('c l', (text, options) => `${'l' in options ? text.split('\n').length - 1 : text.length}\n`),
  base64: filter('d', (text, options) =>
    'd' in options ? Buffer.from(text, 'base64').toString('latin1') : asLines(btoa(text).match(/.{1,76}/g) ?? []),
  ),
  sha1sum: checksum('sha1'),
  sha256sum: checksum('sha256'),
};
