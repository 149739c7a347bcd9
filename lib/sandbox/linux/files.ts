import { posix } from 'node:path';
import { withinLimit } from './shell/streams.ts';
import { Failure } from './shell/syntax.ts';
import type { Entry, Tree } from './tree.ts';

const MAX_LINKS = 40;
const NULL = '/dev/null';

/** The file system as one process sees it. A user's only group has the user's name. */
export class Files {
  folder = '/';
  umask = 0o022;

  constructor(
    readonly tree: Tree,
    readonly user = 'root',
  ) {}

  as(user: string): Files {
    return Object.assign(new Files(this.tree, user), { folder: this.folder, umask: this.umask });
  }

  /** The absolute path without links. Unless `follow`, its last part may be one. */
  resolve(path: string, follow = true): string {
    const parts = (path.startsWith('/') ? path : `${this.folder}/${path}`).split('/').filter(Boolean);
    let [place, links] = ['/', 0];
    for (let part = parts.shift(); part !== undefined; part = parts.shift()) {
      const folder = this.tree.get(place);
      if (folder?.kind === 'folder' && !this.allows('x', folder)) throw new Failure(`${path}: Permission denied`);
      const next = posix.join(place, part);
      const entry = this.tree.get(next);
      if (entry?.kind !== 'link' || (!follow && parts.length === 0)) place = next;
      else if (++links > MAX_LINKS) throw new Failure(`${path}: Too many levels of symbolic links`);
      else {
        parts.unshift(...entry.content.split('/').filter(Boolean));
        if (entry.content.startsWith('/')) place = '/';
      }
    }
    return place;
  }

  /** Undefined if it is absent, or out of this user's sight. */
  find(path: string, follow = true): Entry | undefined {
    try {
      return path === '' ? undefined : this.tree.get(this.resolve(path, follow));
    } catch {
      return undefined;
    }
  }

  need(path: string, follow = true): Entry {
    const entry = this.tree.get(this.resolve(path, follow));
    if (!entry) throw new Failure(`${path}: No such file or directory`);
    return entry;
  }

  /** `access` is r, w or x. */
  may(access: string, path: string): boolean {
    const entry = this.find(path);
    return entry !== undefined && this.allows(access, entry);
  }

  matching(pattern: string): string[] {
    const start = pattern.startsWith('/') ? '/' : this.folder;
    const paths = this.tree.under(start).map((path) => (pattern.startsWith('/') ? path : posix.relative(start, path)));
    return paths.filter((path) => new RegExp(`^${pattern}$`).test(path) && this.find(path, false));
  }

  read(path: string): string {
    if (path === NULL) return '';
    const entry = this.need(path);
    if (entry.kind === 'folder') throw new Failure(`${path}: Is a directory`);
    if (!this.allows('r', entry)) throw new Failure(`${path}: Permission denied`);
    return entry.content;
  }

  write(path: string, content: string): void {
    if (path === NULL) return;
    const place = this.resolve(path);
    const entry = this.tree.get(place);
    if (entry?.kind === 'folder') throw new Failure(`${path}: Is a directory`);
    if (entry && !this.allows('w', entry)) throw new Failure(`${path}: Permission denied`);
    if (entry) this.tree.set(place, { ...entry, content: withinLimit(content) });
    else this.create(place, 'file', withinLimit(content));
  }

  appender(path: string): (text: string) => void {
    const place = this.resolve(path);
    const append = (text: string): void => this.write(place, (this.tree.get(place)?.content ?? '') + text);
    append('');
    return append;
  }

  create(path: string, kind: Entry['kind'], content = ''): void {
    const place = this.changeable(path);
    if (this.tree.get(place)) throw new Failure(`${path}: File exists`);
    const mode = kind === 'link' ? 0o777 : (kind === 'file' ? 0o666 : 0o777) & ~this.umask;
    this.tree.set(place, { kind, content, mode, owner: this.user, group: this.user });
  }

  makeFolders(path: string): void {
    if (this.find(path)?.kind === 'folder') return;
    this.makeFolders(posix.dirname(this.resolve(path)));
    this.create(path, 'folder');
  }

  /** Writes a file with its folders. */
  put(path: string, content: string, attributes: Partial<Entry> = {}): void {
    this.makeFolders(posix.dirname(path));
    this.write(path, content);
    this.change(path, attributes);
  }

  change(path: string, attributes: Partial<Entry>, follow = true): void {
    const entry = this.need(path, follow);
    const isOwn = [entry.owner, attributes.owner ?? this.user].every((owner) => owner === this.user);
    if (this.user !== 'root' && !isOwn) throw new Failure(`${path}: Operation not permitted`);
    this.tree.set(this.resolve(path, follow), { ...entry, ...attributes });
  }

  /** With all that it holds. What is absent is no error. */
  remove(path: string): void {
    const place = this.resolve(path, false);
    if (place === '/') throw new Failure("it is dangerous to operate recursively on '/'");
    if (!this.tree.get(place)) return;
    for (const each of [place, ...this.tree.under(place)].reverse()) this.tree.set(this.changeable(each), undefined);
  }

  move(from: string, to: string): void {
    const [source, target] = [this.changeable(from), this.changeable(to)];
    this.need(from, false);
    for (const path of [source, ...this.tree.under(source)]) {
      const entry = this.tree.get(path);
      this.tree.set(path, undefined);
      this.tree.set(target + path.slice(source.length), entry);
    }
  }

  /** The resolved path, if its folder may be changed. */
  private changeable(path: string): string {
    const place = this.resolve(path, false);
    const folder = this.tree.get(posix.dirname(place));
    if (folder?.kind !== 'folder') throw new Failure(`${path}: No such file or directory`);
    if (!this.allows('w', folder)) throw new Failure(`${path}: Permission denied`);
    return place;
  }

  private allows(access: string, { kind, mode, owner, group }: Entry): boolean {
    if (this.user === 'root') return access !== 'x' || kind === 'folder' || (mode & 0o111) !== 0;
    const shift = this.user === owner ? 6 : 3 * Number(this.user === group);
    return ((mode >> shift) & (4 >> 'rwx'.indexOf(access))) !== 0;
  }
}
