import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { type Member, unpack } from '../../core/tar.ts';
import type { Files } from '../files.ts';
import type { Program } from '../shell/index.ts';
import { asLines, MAX_BYTES } from '../shell/streams.ts';
import { Failure, unsimulated } from '../shell/syntax.ts';
import type { Entry } from '../tree.ts';
import { accountsOf } from './accounts.ts';
import { withOptions } from './options.ts';

const TYPE_BITS = { file: 0o100000, folder: 0o40000, link: 0o120000 };

/** Each source with its destination, as cp, mv and ln read their operands. */
function pairs(operands: string[], files: Files, followTarget = true): [string, string][] {
  const target = operands.at(-1) ?? '';
  const isFolder = files.find(target, followTarget)?.kind === 'folder';
  return operands.slice(0, -1).map((path) => [path, isFolder ? `${target}/${posix.basename(path)}` : target]);
}

function changing(attributes: (value: string, entry: Entry, files: Files) => Partial<Entry>): Program {
  return withOptions('h R', ([value = '', ...paths], { files }, options) => {
    for (const path of paths) {
      const follow = !('h' in options);
      files.change(path, attributes(value, files.need(path, follow), files), follow);
      const inside = 'R' in options ? files.tree.under(files.resolve(path)) : [];
      for (const each of inside) files.change(each, attributes(value, files.need(each, false), files), false);
    }
  });
}

function account(files: Files, given: string): string {
  const found = accountsOf(files).find(({ name, id }) => name === given || String(id) === given);
  if (!found) throw new Failure(`invalid user or group: '${given}'`);
  return found.name;
}

function modeOf(text: string, { mode }: Entry): number {
  if (/^a?\+x$/.test(text)) return mode | 0o111;
  if (!/^[0-7]+$/.test(text)) throw unsimulated(`the mode ${text}`);
  return Number.parseInt(text, 8);
}

const stat = withOptions('L c:', (paths, { files, streams }, options) => {
  const idOf = (name: string) => accountsOf(files).find((one) => one.name === name)?.id;
  for (const path of paths) {
    const { kind, mode, owner, group, content } = files.need(path, 'L' in options);
    const inode = createHash('md5').update(files.resolve(path, 'L' in options));
    const fields: Record<string, unknown> = {
      ...{ a: mode.toString(8), f: (TYPE_BITS[kind] | mode).toString(16), s: content.length, n: path },
      ...{ U: owner, G: group, u: idOf(owner), g: idOf(group), d: 1, i: inode.digest().readUInt32BE() },
    };
    streams.print(`${(options.c ?? '%n %s %a %U').replace(/%(.)/g, (_, key: string) => `${fields[key] ?? '?'}`)}\n`);
  }
});

function membersOf(archive: string): Member[] {
  try {
    return unpack(Buffer.from(archive, 'latin1'), MAX_BYTES);
  } catch {
    throw new Failure('This does not look like a tar archive', 2);
  }
}

export const FILE_PROGRAMS: Record<string, Program> = {
  stat,
  chmod: changing((text, entry) => ({ mode: modeOf(text, entry) })),
  chgrp: changing((group, _, files) => ({ group: account(files, group) })),
  chown: changing((text, entry, files) => {
    const [owner, group] = text.split(':');
    return { owner: account(files, owner || entry.owner), group: account(files, group || entry.group) };
  }),
  mkdir: withOptions('p', (paths, { files }, options) => {
    for (const path of paths) 'p' in options ? files.makeFolders(path) : files.create(path, 'folder');
  }),
  touch: withOptions('a m', (paths, { files }) => {
    for (const path of paths) if (!files.find(path)) files.write(path, '');
  }),
  rm: withOptions('r f one-file-system', (paths, { files }, options) => {
    for (const path of paths) {
      const entry = 'f' in options ? files.find(path, false) : files.need(path, false);
      if (entry?.kind === 'folder' && !('r' in options)) throw new Failure(`${path}: Is a directory`);
      if (path) files.remove(path);
    }
  }),
  rmdir: withOptions('', (paths, { files }) => {
    for (const path of paths) {
      files.need(path);
      if (files.tree.under(files.resolve(path)).length > 0) throw new Failure(`${path}: Directory not empty`);
      files.remove(path);
    }
  }),
  mv: withOptions('f', (operands, { files }) => {
    for (const [from, to] of pairs(operands, files)) files.move(from, to);
  }),
  cp: withOptions('f p P', (operands, { files }, options) => {
    for (const [from, to] of pairs(operands, files)) {
      const isNew = !files.find(to);
      files.write(to, files.read(from));
      if (isNew || 'p' in options) files.change(to, { mode: files.need(from).mode });
    }
  }),
  ln: withOptions('s f n', (operands, { files }, options) => {
    if (!('s' in options)) throw unsimulated('hard links');
    for (const [target, path] of pairs(operands, files, !('n' in options))) {
      if ('f' in options) files.remove(path);
      files.create(path, 'link', target);
    }
  }),
  readlink: withOptions('f', ([path = ''], { files, streams }, options) => {
    const entry = files.find(path, false);
    if (!('f' in options) && entry?.kind !== 'link') return 1;
    return streams.print(`${'f' in options ? files.resolve(path) : entry?.content}\n`);
  }),
  ls: withOptions('A 1', ([path = '.'], { files, streams }, options) => {
    if (files.need(path).kind !== 'folder') return streams.print(`${path}\n`);
    const folder = files.resolve(path);
    const names = files.tree.under(folder).map((each) => posix.relative(folder, each));
    return streams.print(asLines(names.filter((name) => !name.includes('/') && ('A' in options || name[0] !== '.'))));
  }),
  dirname: withOptions('', ([path = ''], { streams }) => streams.print(`${posix.dirname(path)}\n`)),
  basename: withOptions('', ([path = ''], { streams }) => streams.print(`${posix.basename(path)}\n`)),
  tar: withOptions('x z f: C: no-same-owner no-overwrite-dir', (_, { files }, { f = '', C = '.' }) => {
    for (const { name, mode, content } of membersOf(files.read(f))) files.put(`${C}/${name}`, content, { mode });
  }),
};
