// What the `file` task is asked for, and what it finds.
import { posix } from 'node:path';
import * as z from 'zod';
import { type HostReader, sh } from '../../../lib/clients/host/index.ts';
import { flag, IchorError, NotYet } from '../../../lib/sdk/index.ts';
import { path } from '../support/params.ts';
import { MODE_HELP, ownerParams } from './attributes.ts';
import { type Inspection, inspect, type Stat, surveyContents } from './inspect.ts';
import { modeSchema } from './mode.ts';

const time = z.enum(['now', 'preserve']).optional();

export const nodeParams = z
  .strictObject({
    path: path.describe('The path on the host.'),
    state: z
      .enum(['absent', 'directory', 'file', 'hard', 'link', 'touch'])
      .optional()
      .describe('`file` makes nothing, and `absent` removes a folder with all in it. Default: what it is now.'),
    src: path.optional().describe('What a `link` or a `hard` link points to.'),
    mode: modeSchema().optional().describe(MODE_HELP),
    ...ownerParams,
    recurse: flag.default(false).describe('Give all that a directory holds the same mode and owners.'),
    force: flag.default(false).describe('Let a link replace a file or an empty folder, or point to nothing.'),
    follow: flag.default(true).describe('Set the mode and owners of what a link points to, not of the link.'),
    modification_time: time.describe('With `touch`, `preserve` leaves it alone. Default: `now`.'),
    access_time: time.describe('Likewise. With both preserved, `touch` changes nothing on a second run.'),
  })
  .refine(({ recurse, state = 'directory' }) => !recurse || state === 'directory', 'recurse needs state: directory')
  .refine(
    ({ src, state }) => (src !== undefined) === (state === 'link' || state === 'hard'),
    'state: link and state: hard need src, and no other state takes it',
  )
  .refine(
    ({ state, modification_time, access_time }) =>
      state === 'touch' || ![modification_time, access_time].includes('now'),
    'setting a time needs state: touch',
  );

export type NodeParams = z.output<typeof nodeParams>;

export interface Node {
  resource: string;
  state: NonNullable<NodeParams['state']>;
  /** What is at the path itself. */
  found: Inspection;
  /** What bears the mode and the owners, which may be at the other end of a link. */
  subject: Inspection;
  /** For a link: its expanded `src`, and whether the path already leads there. */
  link?: { src: string; inPlace: boolean };
  /** With `recurse`. */
  contents: Stat[];
}

async function observeLink(host: HostReader, params: NodeParams, found: Inspection): Promise<Partial<Node>> {
  const written = params.src ?? '';
  const named = await inspect(host, written);
  const src = named.path + (/(?<=[^/])\/+$/.exec(written)?.[0] ?? '');
  const symbolic = params.state === 'link';
  // A symbolic link is read from its own folder.
  const from = symbolic && !src.startsWith('/') ? `${posix.dirname(found.path)}/${src}` : src;
  const target = await inspect(host, from, { literal: true, follow: symbolic });
  const { stat } = found;
  const inPlace = symbolic
    ? stat?.kind === 'link' && found.linkTarget === src
    : stat !== undefined && stat.identity === target.stat?.identity;
  if (!target.stat && !(symbolic && params.force)) {
    throw new NotYet(`there is no ${from} on ${host.name} to link to`, {
      hint: symbolic ? 'Set force: true to make the link all the same.' : undefined,
    });
  }
  if (stat && !inPlace && !(symbolic && stat.kind === 'link')) {
    const inTheWay = `${found.path} on ${host.name} is a ${stat.kind}`;
    if (!params.force) throw new IchorError(inTheWay, { hint: 'Set force: true to replace it with the link.' });
    const held = stat.kind === 'directory' && (await host.output('list a folder', sh`ls -A -- ${found.path}`));
    if (held) throw new IchorError(`${inTheWay} that is not empty`, { hint: 'Move it away, or remove it first.' });
  }
  const ownLink = symbolic && !(params.follow && target.stat);
  return { link: { src, inPlace }, subject: ownLink ? { ...found, stat: inPlace ? stat : undefined } : target };
}

export async function observeNode(host: HostReader, params: NodeParams): Promise<Node> {
  const asItIs = ['absent', 'link', 'hard'].includes(params.state ?? '');
  const found = await inspect(host, params.path, { follow: params.follow && !asItIs });
  const kind = found.stat?.kind;
  const state = params.state ?? (kind === 'directory' || params.recurse ? 'directory' : 'file');
  const node: Node = { resource: `file ${found.path} on ${host.name}`, state, found, subject: found, contents: [] };
  const wrongKind = (wanted: string): IchorError =>
    new IchorError(`${found.path} on ${host.name} is a ${kind}, not a ${wanted}`, {
      hint: 'Nothing is replaced: remove it first with state: absent.',
    });

  if (state === 'link' || state === 'hard') return { ...node, ...(await observeLink(host, params, found)) };
  if (state === 'absent' && /^(\/*|(.*\/)?\.\.?\/*)$/.test(found.path)) {
    throw new IchorError(`refusing to remove "${found.path}"`, { hint: 'A variable in the path may be empty.' });
  }
  if (state === 'file' && !kind) {
    throw new NotYet(`there is no ${found.path} on ${host.name}`, { hint: 'To make it, use state: touch or copy.' });
  }
  if (state === 'file' && kind === 'directory') throw wrongKind('file');
  if (state !== 'directory' || !kind) return node;
  if (kind !== 'directory') throw wrongKind('directory');
  return params.recurse ? { ...node, contents: await surveyContents(host, found.path) } : node;
}
