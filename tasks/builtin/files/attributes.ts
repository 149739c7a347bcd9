import { sh } from '../../../lib/clients/host/index.ts';
import { isMapping } from '../../../lib/common/values.ts';
import { type Change, type ReadContext, UNKNOWN, type Vars } from '../../../lib/sdk/index.ts';
import { text } from '../support/params.ts';
import type { Stat } from './inspect.ts';
import { applyMode, type Mode, showMode } from './mode.ts';

export interface Attributes {
  mode?: Mode;
  owner?: string;
  group?: string;
}

const account = text.refine((name) => /^[^:\0]+$/.test(name), 'a name cannot be empty or hold a colon');

export const ownerParams = {
  owner: account.optional().describe('The user who owns it, by name or number.'),
  group: account.optional().describe('Its group, by name or number.'),
};

export const MODE_HELP = 'Its permissions, as `"0644"` or `u=rw,go=r`.';

export const ATTRIBUTE_RETURNS = {
  mode: 'Its permissions, in octal.',
  owner: 'Its owner, and as a number in `uid`.',
  group: 'Its group, and as a number in `gid`.',
  size: 'Its size in bytes.',
};

export function fileId(path: string, ctx: ReadContext): string {
  return `file ${path} on ${ctx.target.name}`;
}

/** The bits wanted for what is there, or for a new file or folder. Undefined leaves them alone. */
export function wantedMode({ mode }: Attributes, now: Stat | 'file' | 'directory', umask: number): number | undefined {
  if (mode === undefined) return undefined;
  if (typeof now === 'string') return applyMode(mode, (now === 'file' ? 0o666 : 0o777) & ~umask, now !== 'file', umask);
  // A link has no permissions of its own.
  return now.kind === 'link' ? undefined : applyMode(mode, now.mode, now.kind === 'directory', umask);
}

export function attributeChanges(resource: string, wanted: Attributes, stat: Stat, umask: number): Change[] {
  const changes: Change[] = [];
  const differs = (field: string, from: string, to: string): void => {
    changes.push({ action: 'update', resource, field, from, to, risk: 'safe' });
  };
  const { owner, group } = wanted;
  if (owner !== undefined && owner !== stat.owner && Number(owner) !== stat.uid) differs('owner', stat.owner, owner);
  if (group !== undefined && group !== stat.group && Number(group) !== stat.gid) differs('group', stat.group, group);
  const mode = wantedMode(wanted, stat, umask) ?? stat.mode;
  if (mode !== stat.mode) differs('mode', showMode(stat.mode), showMode(mode));
  return changes;
}

/** The creation of a file, a folder or a link, with what is known of it. */
export function creation(resource: string, to: Vars, { owner, group }: Attributes, mode: number | undefined): Change {
  const known = Object.entries({ ...to, owner, group, mode: mode === undefined ? mode : showMode(mode) });
  const given = Object.fromEntries(known.filter(([, value]) => value !== undefined));
  return { action: 'create', resource, to: given, risk: 'safe' };
}

/** With five digits, GNU's chmod also clears a folder's setgid bit. */
export function chmodDigits(mode: number): string {
  return `0${showMode(mode)}`;
}

/** Owners come first, since changing them clears the setuid bit. */
export function attributeScript(path: string, { owner, group }: Attributes, mode: number | undefined): string {
  const lines = [
    owner !== undefined && sh`chown -h -- ${owner} ${path}`,
    group !== undefined && sh`chgrp -h -- ${group} ${path}`,
    mode !== undefined && sh`chmod -- ${chmodDigits(mode)} ${path}`,
  ];
  return lines.map((line) => (line ? `${line} || exit\n` : '')).join('');
}

/** Makes a folder. As in Ansible, every folder that has to be made on the way gets the attributes too. */
export function folderScript(path: string, wanted: Attributes, umask: number): string {
  const mode = wantedMode(wanted, 'directory', umask);
  const parts = path.split('/');
  const steps = parts.flatMap((part, index) => (part === '' ? [] : [parts.slice(0, index + 1).join('/')]));
  const make = (step: string): string =>
    `${sh`if [ ! -d ${step} ]; then mkdir -p -- ${step} || exit`}\n${attributeScript(step, wanted, mode)}fi\n`;
  return steps.map(make).join('');
}

/** A result's fields for a file's attributes. In a dry run they are those that it would have. */
export function attributeResult(stat: Stat | undefined, unapplied: readonly Change[]): Vars {
  const next = (field: string): unknown => unapplied.find((change) => change.field === field)?.to;
  if (!stat) {
    const made = unapplied.find(({ action }) => action === 'create')?.to;
    const { mode = UNKNOWN, owner = UNKNOWN, group = UNKNOWN } = isMapping(made) ? made : {};
    return { mode, owner, group, uid: UNKNOWN, gid: UNKNOWN, size: UNKNOWN };
  }
  return {
    mode: next('mode') ?? showMode(stat.mode),
    owner: next('owner') ?? stat.owner,
    group: next('group') ?? stat.group,
    uid: next('owner') ? UNKNOWN : stat.uid,
    gid: next('group') ? UNKNOWN : stat.gid,
    size: stat.size,
  };
}
