import * as z from 'zod';
import type { ProxmoxReader, Rights } from '../../lib/clients/proxmox/index.ts';
import {
  apiPath,
  choices,
  contentOn,
  entitledWriter,
  looseFlag,
  looseText,
  ProxmoxError,
  proxmoxReader,
  requireEntitled,
  wordList,
} from '../../lib/clients/proxmox/index.ts';
import type { Difference, WriteContext } from '../../lib/sdk/index.ts';
import {
  compare,
  compareSets,
  defineResource,
  flag,
  formatComment,
  IchorError,
  numeric,
  oneOrMany,
  parseComment,
  presence,
} from '../../lib/sdk/index.ts';
import { mayBeMissing } from '../shared/may-be-missing.ts';
import { configName, line } from './access/params.ts';
import { toDeleteFrom } from './iso/removal.ts';
import { auditingReader, mayAudit } from './shared/auditing.ts';
import { findNamed, namesOf, requireNamed } from './shared/named-vm.ts';
import { listDefinitions } from './storage/definitions.ts';
import { requirePool } from './vm/observe/preflight.ts';
import { storageName } from './vm/params/devices.ts';
import { poolName, vmName } from './vm/params/vm.ts';
import { parseProperties } from './vm/properties.ts';

const KEPT = ['last', 'hourly', 'daily', 'weekly', 'monthly', 'yearly'] as const;

const params = z.strictObject({
  name: configName.max(50).describe('The id of the job.'),
  schedule: z
    .string()
    .trim()
    .min(1)
    .max(128)
    .optional()
    .describe('When it runs, such as `02:30` or `sat 03:00`. A new job needs it.'),
  storage: storageName.optional().describe('Where the backups go. A new job needs it.'),
  vms: oneOrMany(vmName).optional().describe('The VMs that it backs up.'),
  pool: poolName.optional().describe('In place of `vms`: all that is in this pool.'),
  mode: z
    .enum(['snapshot', 'suspend', 'stop'])
    .optional()
    .describe("How a running VM is copied. Proxmox's default is snapshot."),
  compress: z.enum(['zstd', 'gzip', 'lzo']).optional().describe('The compression.'),
  keep: z
    .partialRecord(z.enum(KEPT), numeric(z.int().min(1)))
    .optional()
    .describe("How many backups stay, such as `{ last: 3, weekly: 4 }`. With none, the storage's own rule holds."),
  enabled: flag.default(true).describe('Whether it runs.'),
  comment: line.optional().describe('A comment. The ownership mark is added to it.'),
  state: presence,
});

type Params = z.output<typeof params>;

/** It goes in as text, and comes back as text or as an object. */
const retention = z
  .union([z.string().transform((text) => parseProperties(text)), z.record(z.string(), looseText)])
  .default({})
  .transform((all) =>
    Object.fromEntries(Object.entries(all).map(([key, count]) => [key.replace('keep-', ''), Number(count)])),
  );

const job = z
  .object({
    id: looseText,
    schedule: looseText.optional(),
    storage: looseText.optional(),
    vmid: wordList,
    pool: looseText.optional(),
    all: looseFlag.default(false),
    mode: z.string().default('snapshot'),
    compress: looseText.optional(),
    'prune-backups': retention,
    enabled: looseFlag.default(true),
    comment: looseText.default(''),
  })
  .transform(({ id, vmid, 'prune-backups': keep, comment, ...rest }) => ({
    name: id,
    vmids: vmid.map(Number),
    keep,
    ...parseComment(comment),
    ...rest,
  }));
const jobList = z.array(job);

type Job = z.output<typeof job>;

const listJobs = (pve: ProxmoxReader): Promise<Job[]> => pve.get('/cluster/backup', jobList);
const jobPath = (name: string): string => apiPath`/cluster/backup/${name}`;
const toChange = (storage?: string): Rights[] => [['/', 'Sys.Modify'], ...(storage ? toDeleteFrom(storage) : [])];

async function requireSchedule(pve: ProxmoxReader, schedule: string): Promise<void> {
  await pve.get('/cluster/jobs/schedule-analyze', z.unknown(), { schedule }).catch((error: unknown) => {
    if (!(error instanceof ProxmoxError && error.status === 400)) throw error;
    throw new IchorError(`Proxmox cannot read the schedule "${schedule}"`, {
      hint: 'Write it like "02:30", "sat 03:00" or "daily".',
    });
  });
}

/** Proxmox takes a job with a missing VM or an unfit storage, and fails each night. */
async function refuseUnfit(
  pve: ProxmoxReader,
  { name, schedule, storage, vms, pool }: Params,
  found: Job | undefined,
): Promise<void> {
  if ((vms && pool) || vms?.length === 0 || (!found && !(schedule && storage && (vms || pool)))) {
    throw new IchorError(`the backup job ${name} needs a schedule, a storage, and either vms or a pool`, {
      hint: 'See "ichor doc ensure-backup-job".',
    });
  }
  if (schedule && schedule !== found?.schedule) await requireSchedule(pve, schedule);
  for (const vm of vms ?? []) await findNamed(pve, vm);
  if (pool && pool !== found?.pool) await requirePool(pve, pool);
  if (!storage || storage === found?.storage || mayBeMissing(pve.ctx, contentOn(storage, 'backup'))) return;
  const fitting = (await listDefinitions(pve))
    .filter(({ content }) => content.includes('backup'))
    .map((one) => one.name);
  if (!fitting.includes(storage))
    throw new IchorError(`there is no storage ${storage} that takes backups`, { hint: choices(storage, fitting) });
}

/** Whether the next run of the job may delete backups that are kept now. */
function keepsFewer(from: Job['keep'], to: Partial<Job['keep']> = {}): boolean {
  const counts = Object.entries(from);
  return counts.length === 0 || counts.some(([kind, count]) => (to[kind] ?? 0) < count);
}

async function write(wanted: Params, mark: string, found: Job | undefined, ctx: WriteContext): Promise<void> {
  const {
    name,
    schedule,
    storage,
    vms,
    pool,
    mode,
    compress,
    keep,
    enabled,
    comment: text = found?.text ?? '',
  } = wanted;
  const pve = await entitledWriter(ctx, toChange(storage ?? found?.storage));
  const vmid = vms && (await Promise.all(vms.map(async (vm) => (await requireNamed(pve, vm)).vmid))).join();
  const kept = Object.entries(keep ?? {}).map(([kind, count]) => `keep-${kind}=${count}`);
  const values = {
    schedule,
    storage,
    vmid,
    pool,
    mode,
    compress,
    enabled,
    comment: formatComment({ text, mark }),
    'prune-backups': kept.join() || undefined,
  };
  if (found)
    await pve.write('PUT', jobPath(name), {
      ...values,
      delete: keep && kept.length === 0 ? 'prune-backups' : undefined,
    });
  else await pve.write('POST', '/cluster/backup', { id: name, ...values });
}

/** `mode: stop` shuts each VM down, night after night. */
const ofMode = ({ mode }: Pick<Params, 'mode'>): Pick<Difference, 'risk' | 'note'> =>
  mode === 'stop' || mode === 'suspend'
    ? { risk: 'restart', note: 'each backup interrupts its VM, with no drain' }
    : { risk: 'safe' };

export default defineResource<Params, Job, string[]>({
  name: 'ensure-backup-job',
  summary: "A job of Proxmox's scheduled backups.",
  description:
    'Removing the job leaves its backups. A `keep` that may hold fewer of them than before needs `--allow destroy`. ' +
    'Changing it takes Sys.Modify on `/` and Datastore.Allocate on the storage, or an admin login.',
  example: `- ensure-backup-job:
    name: nightly
    schedule: "02:30"
    storage: backups
    vms: [db-1, db-2]
    keep: { daily: 7, weekly: 4 }`,
  returns: { name: 'The id of the job.' },
  params,
  label: ({ name }) => `backup job ${name}`,

  async all(ctx) {
    const pve = await proxmoxReader(ctx);
    return (await mayAudit(pve)) ? listJobs(pve) : [];
  },
  find: async ({ name }, ctx) =>
    (await listJobs(await auditingReader(ctx, 'the backup jobs'))).find((one) => one.name === name),
  async related(wanted, found, ctx) {
    const pve = await proxmoxReader(ctx);
    await refuseUnfit(pve, wanted, found);
    return namesOf(pve, found?.vmids ?? []);
  },
  permit: ({ storage }, ctx) => requireEntitled(ctx, toChange(storage), 'change a backup job'),

  mark: {
    read: ({ mark }) => mark,
    write: async ({ name }, { item, mark }, ctx) =>
      (await entitledWriter(ctx, toChange(item.storage))).write('PUT', jobPath(name), {
        comment: formatComment({ ...item, mark }),
      }),
  },
  differences: (wanted, found, members) => [
    ...(['schedule', 'storage', 'pool', 'compress', 'enabled'] as const).map((field) => ({
      field,
      from: found[field],
      to: wanted[field],
    })),
    { field: 'comment', from: found.text, to: wanted.comment },
    ...compareSets('vms', members, wanted.vms),
    ...compare('mode', found.mode, wanted.mode).map((change) => ({ ...change, ...ofMode(wanted) })),
    ...compare('keep', found.keep, wanted.keep).map(
      (change): Difference =>
        keepsFewer(found.keep, wanted.keep)
          ? { ...change, risk: 'destroy', note: 'its next run may delete backups' }
          : change,
    ),
  ],
  planCreation: ({ name: _name, state: _state, ...to }) => [{ action: 'create', to, ...ofMode(to) }],
  hangsTogether: true,

  create: (wanted, { mark }, ctx) => write(wanted, mark, undefined, ctx),
  update: (wanted, { mark, item }, ctx) => write(wanted, mark, item, ctx),
  delete: async ({ name }, _work, ctx) => (await entitledWriter(ctx, toChange())).write('DELETE', jobPath(name)),
});
