import { randomUUID } from 'node:crypto';
import { badParameters, fail } from '../api/errors.ts';
import type { Field, Fields, Properties } from '../api/fields.ts';
import { flag, integer, listOf, oneOf, parseProperties, properties, splitList, text } from '../api/fields.ts';
import { configId, nodeName, storageId, vmid } from '../api/formats.ts';
import type { Request } from '../api/route.ts';
import { needs, route } from '../api/route.ts';
import { edited, typed, underLock } from '../api/sections.ts';
import { requirePoolExists } from '../qemu/create.ts';
import type { World } from '../world.ts';

const KEEP = ['all', 'last', 'hourly', 'daily', 'weekly', 'monthly', 'yearly'].map((kind) => `keep-${kind}`);

export const retention: Field = {
  ...properties(Object.fromEntries(KEEP.map((key) => [key, integer(0)]))),
  check: (value) =>
    value.includes('keep-all=1') && value.includes(',')
      ? 'keep-all cannot be set together with other options.'
      : undefined,
};

const EVERY = /^(minutely|hourly|daily|weekly|monthly|quarterly|semi-?annually|yearly|annually)$/;
const DAYS = /^((mon|tue|wed|thu|fri|sat|sun)[a-z]*(,|\.\.|$))+$/i;
const DATE_OR_TIME = /^[\d*][\d*,./:-]*$/;

/** Only the kinds of its words are checked, and not their numbers. */
const schedule: Field = {
  ...text,
  max: 128,
  check: (value) =>
    value.split(/\s+/).every((word) => word === 'UTC' || [EVERY, DAYS, DATE_OR_TIME].some((kind) => kind.test(word)))
      ? undefined
      : `invalid calendar event '${value}'`,
};

const FIELDS: Fields = {
  schedule,
  storage: storageId,
  vmid: listOf({ ...vmid, type: 'string' }),
  exclude: listOf({ ...vmid, type: 'string' }),
  pool: text,
  all: flag,
  node: nodeName,
  enabled: flag,
  comment: { ...text, max: 512 },
  mode: oneOf('snapshot suspend stop'),
  compress: oneOf('0 1 gzip lzo zstd'),
  'prune-backups': retention,
  'notes-template': text,
  'notification-mode': oneOf('auto legacy-sendmail notification-system'),
  'repeat-missed': flag,
  fleecing: properties({ enabled: flag, storage: storageId }, 'enabled'),
  performance: properties({ 'max-workers': integer(1) }),
  script: text,
};
const SELECTIONS = ['all', 'pool', 'vmid'];

const reading = { allow: needs('/', 'Sys.Audit') };
const allow = needs('/', 'Sys.Modify');

/** Property strings come back as objects. */
function shown(job: Properties): object {
  const nested = Object.entries(job).flatMap(([key, value]) => {
    const shape = FIELDS[key]?.properties;
    return shape ? [[key, typed(parseProperties(shape, value), key === 'fleecing' ? shape.fields : {})]] : [];
  });
  return { ...typed(job, FIELDS), ...Object.fromEntries(nested) };
}

function requireRights({ world, caller, params }: Request<Record<string, string | undefined>>): void {
  if (params.script && !caller.isRoot) badParameters({ script: 'Only root may set this option.' });
  if (params.storage) caller.require(`/storage/${params.storage}`, 'Datastore.Allocate');
  requirePoolExists(world, params.pool);
}

function save(world: World, job: Properties): void {
  const [first, second] = SELECTIONS.filter((key) => job[key] && job[key] !== '0');
  if (!first) badParameters({ vmid: 'property is missing' });
  if (second) badParameters({ [first]: `option conflicts with option '${second}'` });
  world.backupJobs.set(job.id ?? '', job);
}

/** A job that names no other VM goes with it. */
export function dropFromBackupJobs(world: World, id: string): void {
  for (const job of world.backupJobs.values().filter((one) => splitList(one.vmid).includes(id))) {
    const rest = splitList(job.vmid).filter((other) => other !== id);
    if (rest.length > 0) world.backupJobs.set(job.id ?? '', { ...job, vmid: rest.join(',') });
    else world.backupJobs.delete(job.id ?? '');
  }
}

const requireJob = (world: World, id: string): Properties =>
  world.backupJobs.get(id) ?? badParameters({ id: `No such job '${id}'` });

export const backupJobRoutes = [
  route('GET /cluster/jobs/schedule-analyze', { params: { schedule } }, () => []),
  route('GET /cluster/backup', reading, ({ world }) => world.backupJobs.values().map(shown)),
  route('GET /cluster/backup/{job}', reading, ({ world, params }) => shown(requireJob(world, params.job))),
  route(
    'POST /cluster/backup',
    { allow, params: { ...FIELDS, id: configId, starttime: text, dow: text } },
    (request) => {
      const { world, params } = request;
      const { id = randomUUID(), starttime, dow } = params;
      requireRights(request);
      const job = edited(
        { id, type: 'vzdump', enabled: '1', schedule: [dow, starttime].join(' ').trim() },
        FIELDS,
        params,
      );
      if (!job.schedule) badParameters({ schedule: "neither 'starttime' nor 'schedule' were set" });
      if (world.backupJobs.has(id)) fail(`Job '${id}' already exists`);
      underLock('', () => save(world, job));
    },
  ),
  route('PUT /cluster/backup/{job}', { allow, params: { ...FIELDS, delete: listOf(text) } }, (request) => {
    const { world, params } = request;
    requireRights(request);
    const job = world.backupJobs.get(params.job) ?? fail('no such vzdump job');
    // A selection takes the place of the others.
    const replaced = SELECTIONS.some((key) => key in params) ? SELECTIONS.join() : undefined;
    underLock('', () => save(world, edited(edited(job, {}, { delete: replaced }), FIELDS, params)));
  }),
  route('DELETE /cluster/backup/{job}', { allow }, ({ world, params }) => {
    underLock('', () => requireJob(world, params.job));
    world.backupJobs.delete(params.job);
  }),
];
