import { createHash } from 'node:crypto';
import { ABSENT_FUNCTION, expandedPath, type HostReader, sh } from '../../../lib/clients/host/index.ts';
import { IchorError } from '../../../lib/sdk/index.ts';

export interface Stat {
  kind: 'file' | 'directory' | 'link' | 'special file';
  mode: number;
  uid: number;
  gid: number;
  owner: string;
  group: string;
  size: number;
  /** The device and the inode. */
  identity: string;
  /** In seconds since 1970. */
  modified: number;
}

export interface Inspection {
  /** With `~` and variables expanded, and with `follow` any link resolved. */
  path: string;
  /** Undefined if nothing is there. */
  stat?: Stat;
  linkTarget: string;
  /** SHA-1, as in Ansible's results. */
  checksum?: string;
  umask: number;
  /** The path before any link was followed. */
  named: string;
  /** What the option `also` printed. */
  also: Buffer;
}

const KINDS: Record<number, Stat['kind']> = { 8: 'file', 4: 'directory', 10: 'link' };

/** Puts the words of a `stat` command in "$@": GNU's and BusyBox's, or else BSD's. */
const statCommand = (sized: boolean): string => `if stat -c %f / >/dev/null 2>&1
then set -- stat -c '%f:%u:%g:%U:%G${sized ? ':%s:%d-%i:%Y' : ''}' --
else set -- stat -f '%Xp:%u:%g:%Su:%Sg${sized ? ':%z:%d-%i:%m' : ''}' --; fi
`;

export function parseStat(line: string): Stat {
  const [raw = '', uid, gid, owner = '', group = '', size = 0, identity = '', modified = 0] = line.trim().split(':');
  if (!/^[\da-f]+$/i.test(raw) || gid === undefined) throw new IchorError(`cannot understand stat's answer "${line}"`);
  const bits = Number.parseInt(raw, 16);
  const kind = KINDS[bits >> 12] ?? 'special file';
  return {
    kind,
    mode: bits & 0o7777,
    uid: Number(uid),
    gid: Number(gid),
    owner,
    group,
    size: Number(size),
    identity,
    modified: Number(modified),
  };
}

export interface InspectOptions {
  follow?: boolean;
  checksum?: boolean;
  /** The path has been expanded already. */
  literal?: boolean;
  /** A script for the same round trip, if something is there. It finds the path in `$p`. */
  also?: string;
}

export async function inspect(host: HostReader, path: string, options: InspectOptions = {}): Promise<Inspection> {
  // With its slash, a link to a folder would be taken for the folder.
  const bare = path.replace(/(?<=[^/])\/+$/, '');
  const script = [
    ABSENT_FUNCTION + statCommand(true),
    options.literal ? sh`p=${bare}` : `p=${expandedPath(bare)}`,
    String.raw`printf '%s\0' "$p"`,
    options.follow && 'if [ -h "$p" ] && real=$(readlink -f -- "$p"); then p=$real; fi',
    String.raw`printf '%s\0' "$p"; umask; printf '\0'`,
    'if absent "$p"; then exit 0; fi',
    '"$@" "$p" || exit',
    String.raw`printf '\0'; if [ -h "$p" ]; then readlink -- "$p"; fi; printf '\0'`,
    options.checksum && 'if [ -f "$p" ] && [ ! -h "$p" ]; then { sha1sum || shasum || :; } < "$p" 2>/dev/null; fi',
    String.raw`printf '\0'`,
    options.also,
  ];
  const answer = await host.bytes(`look at ${path}`, script.filter(Boolean).join('\n'), { timeoutMs: 600_000 });
  const fields = answer.toString('latin1').split('\0', 6);
  const [named = '', found = '', umask = '', line, linkTarget = '', sum = ''] = fields.map((field) =>
    Buffer.from(field, 'latin1').toString(),
  );
  const also = answer.subarray(fields.join('\0').length + 1);
  const stat = line ? parseStat(line) : undefined;
  let [checksum] = /^[\da-f]{40}/.exec(sum) ?? [];
  if (options.checksum && stat?.kind === 'file') checksum ??= sha1((await host.readFile(found)) ?? '');
  return {
    path: found,
    named,
    also,
    stat,
    linkTarget: linkTarget.replace(/\n$/, ''),
    checksum,
    umask: Number.parseInt(umask, 8),
  };
}

/** Each different combination of kind, mode and owners among what a folder holds. */
export async function surveyContents(host: HostReader, folder: string): Promise<Stat[]> {
  const find = sh`all=$(find ${asOperand(folder)} -mindepth 1 -exec "$@" {} +) || exit`;
  const script = `${statCommand(false)}${find}\nprintf '%s\\n' "$all" | sort -u`;
  const lines = await host.output(`look into ${folder}`, script, { timeoutMs: 600_000 });
  return lines.split('\n').filter(Boolean).map(parseStat);
}

/** A path that `find` cannot take for an option. */
export function asOperand(path: string): string {
  return path.startsWith('/') ? path : `./${path}`;
}

export function sha1(content: string | Uint8Array): string {
  return createHash('sha1').update(content).digest('hex');
}

export const briefly = (checksum = ''): string => `sha1:${checksum.slice(0, 12)}`;
