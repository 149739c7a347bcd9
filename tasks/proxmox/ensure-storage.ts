import { createHash } from 'node:crypto';
import * as z from 'zod';
import type { ProxmoxReader } from '../../lib/clients/proxmox/index.ts';
import {
  contentOn,
  entitledWriter,
  proxmoxReader,
  proxmoxWriter,
  readMemos,
  requireEntitled,
  requireNodes,
  writeMemo,
} from '../../lib/clients/proxmox/index.ts';
import type { WriteContext } from '../../lib/sdk/index.ts';
import {
  compare,
  compareSets,
  defineResource,
  flag,
  formatComment,
  IchorError,
  oneOrMany,
  parseComment,
  presence,
} from '../../lib/sdk/index.ts';
import { guestsWith } from './shared/in-use.ts';
import type { StorageDefinition } from './storage/definitions.ts';
import {
  contentTypes,
  findDefinition,
  listDefinitions,
  refuseUnfitContent,
  storagePath,
  TO_DEFINE_STORAGE,
} from './storage/definitions.ts';
import { storageName } from './vm/params/devices.ts';
import { nodeName } from './vm/params/vm.ts';
import { patched, sameValue, wireProperties } from './vm/properties.ts';

/** Proxmox refuses these in an update, even unchanged. */
const FIXED = ['path', 'server', 'export', 'share', 'vgname', 'thinpool', 'pool', 'datastore', 'portal', 'target'];
/** It never shows these. */
const SECRET = ['password', 'keyring', 'encryption-key'];

/** A storage has no comment, so the marks of all are aliases under an id that no VM has. */
const MARKS_ID = 997_000_000;
const memoOf = (name: string): string => `storage-${createHash('sha256').update(name).digest('hex').slice(0, 16)}`;

const params = z.strictObject({
  name: storageName.describe('The name of the storage.'),
  type: z
    .string()
    .regex(/^[a-z]+$/, 'is no type of storage')
    .optional()
    .describe('Such as `dir`, `nfs` or `pbs`. A new one needs it.'),
  content: contentTypes.optional().describe('All that it takes.'),
  nodes: oneOrMany(nodeName).optional().describe('The nodes that have it. With none, all do.'),
  enabled: flag.optional().describe('Whether it is in use.'),
  options: z
    .record(
      z
        .string()
        .regex(/^[a-z][\w-]*$/, 'is not a Proxmox key')
        .refine((key) => !/^(storage|type|content|nodes|disable|delete|digest)$/.test(key), 'has its own parameter'),
      z.union([z.string(), z.number(), z.boolean()]).nullable(),
    )
    .default({})
    .describe(
      "Any other of Proxmox's keys, such as `path`, or `server` and `export`. Null removes one. A `password` is only set at creation.",
    ),
  state: presence,
});

type Params = z.output<typeof params>;
type Item = StorageDefinition & { mark?: string };

async function withMarks(pve: ProxmoxReader, all: StorageDefinition[]): Promise<Item[]> {
  const memos = await readMemos(pve, MARKS_ID);
  return all.map((one) => ({ ...one, mark: parseComment(memos.get(memoOf(one.name)) ?? '').mark }));
}

async function writeMark(ctx: WriteContext, name: string, mark?: string): Promise<void> {
  await writeMemo(await proxmoxWriter(ctx), MARKS_ID, memoOf(name), mark && formatComment({ text: name, mark }));
}

function optionsOf({ options }: Params): Record<string, string | null> {
  const values = wireProperties(options);
  return values.path ? { ...values, path: values.path.replace(/(.)\/+$/, '$1') } : values;
}

const disable = ({ enabled }: Params): boolean | undefined => (enabled === undefined ? undefined : !enabled);

/** Proxmox lets a storage go from under its disks. */
function usersOf(pve: ProxmoxReader, name: string): Promise<string[]> {
  return guestsWith(pve, (parts) => parts.some((part) => part.startsWith(`${name}:`)));
}

function narrows({ content, nodes, enabled }: Params, found: Item): boolean {
  const losesNodes = nodes?.length && (found.nodes.length === 0 || found.nodes.some((node) => !nodes.includes(node)));
  return (
    Boolean(losesNodes) ||
    (enabled === false && found.enabled) ||
    found.content.some((kind) => content?.every((kept) => kept !== kind))
  );
}

export default defineResource<Params, Item, string[]>({
  name: 'ensure-storage',
  summary: "The definition of a storage in Proxmox's datacenter.",
  description:
    'It makes no volume group, pool or export, and removing it deletes no data. It is not removed while a VM has a volume ' +
    'on it, and then loses content or nodes only with `--allow restart`. To add content to a storage that is not yours, ' +
    'use `ensure-storage-content`. Changing it takes Datastore.Allocate on `/storage`, or an admin login.',
  example: `- ensure-storage:
    name: backups
    type: nfs
    content: [backup]
    options: { server: 192.0.2.5, export: /srv/backups }`,
  returns: { name: 'The name of the storage.' },
  params,
  secretParams: SECRET.map((key) => `options.${key}`),
  label: ({ name }) => `storage ${name}`,
  plannedAs: ({ name, content = ['images'] }) => content.map((kind) => contentOn(name, kind)),

  async all(ctx) {
    const pve = await proxmoxReader(ctx);
    return withMarks(pve, await listDefinitions(pve));
  },
  async find({ name }, ctx) {
    const pve = await proxmoxReader(ctx);
    const found = await findDefinition(pve, name);
    return found && (await withMarks(pve, [found]))[0];
  },
  async related(wanted, found, ctx) {
    const pve = await proxmoxReader(ctx);
    const { name, type = found?.type, content = [], nodes = [] } = wanted;
    if (!type)
      throw new IchorError(`storage ${name} is new, and needs a type`, { hint: 'Give it one, such as dir or nfs.' });
    refuseUnfitContent(name, type, content);
    await requireNodes(pve, nodes);
    return found && narrows(wanted, found) ? usersOf(pve, name) : [];
  },
  permit: (_params, ctx) => requireEntitled(ctx, TO_DEFINE_STORAGE, 'define a storage'),

  mark: { read: ({ mark }) => mark, write: ({ name }, { mark }, ctx) => writeMark(ctx, name, mark) },
  differences(wanted, found, users) {
    const risk =
      users.length > 0 ? ({ risk: 'restart', note: `${users.join(', ')} may no longer start` } as const) : {};
    const reach = [
      ...compareSets('content', found.content.toSorted(), wanted.content),
      ...compareSets('nodes', found.nodes.toSorted(), wanted.nodes),
      ...compare('enabled', found.enabled, wanted.enabled),
    ];
    const options = Object.entries(optionsOf(wanted)).filter(
      ([key, to]) => !SECRET.includes(key) && !sameValue(found.options[key], to, to === '0' ? '0' : undefined),
    );
    return [
      { field: 'type', from: found.type, to: wanted.type, risk: 'fixed' },
      ...reach.map((change) => ({ ...change, ...risk })),
      ...options.map(([field, to]) => ({
        field,
        from: found.options[field] ?? null,
        to,
        risk: FIXED.includes(field) ? ('fixed' as const) : undefined,
      })),
    ];
  },
  planCreation({ type, content, nodes, options }) {
    const told = Object.entries({ type, content, nodes, ...options }).filter(
      ([key, value]) => value !== undefined && !SECRET.includes(key),
    );
    return [{ action: 'create', risk: 'safe', to: Object.fromEntries(told) }];
  },
  hangsTogether: true,

  async create(wanted, { mark }, ctx) {
    const { name, type, content, nodes } = wanted;
    const pve = await entitledWriter(ctx, TO_DEFINE_STORAGE);
    const options = patched({}, optionsOf(wanted));
    if (pve.exposesParams && SECRET.some((key) => key in options)) {
      throw new IchorError("the storage's secret would show in the process list of the node", {
        hint: 'Connect with an API token or a password.',
      });
    }
    await writeMark(ctx, name, mark);
    await pve.write('POST', '/storage', {
      ...options,
      storage: name,
      type,
      content: content?.join(),
      nodes: nodes?.join() || undefined,
      disable: disable(wanted),
    });
  },
  async update(wanted, { changes }, ctx) {
    const values = {
      ...optionsOf(wanted),
      content: wanted.content?.join() ?? null,
      nodes: wanted.nodes?.join() || null,
    };
    const due = Object.entries(values).filter(([key]) => changes.some(({ field }) => field === key));
    const gone = due.flatMap(([key, value]) => (value === null ? key : []));
    const call = {
      ...patched({}, Object.fromEntries(due)),
      disable: disable(wanted),
      delete: gone.join() || undefined,
    };
    await (await entitledWriter(ctx, TO_DEFINE_STORAGE)).write('PUT', storagePath(wanted.name), call);
  },
  usedBy: async ({ name }, _found, ctx) => usersOf(await proxmoxReader(ctx), name),
  async delete({ name }, _work, ctx) {
    await (await entitledWriter(ctx, TO_DEFINE_STORAGE)).write('DELETE', storagePath(name));
    await writeMark(ctx, name);
  },
});
