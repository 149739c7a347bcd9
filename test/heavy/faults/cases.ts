import assert from 'node:assert/strict';
import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expectExit, scratch } from '../../support/ichor.ts';
import { newSite } from '../../support/site.ts';

const BUNDLE = 'talos-secrets.yaml';
const MISHAPS = {
  'killed before': { when: 'before', action: 'hold' },
  'killed after': { when: 'after', action: 'hold' },
  'loses the reply to': { when: 'after', action: 'drop' },
};

const vmNames = async ({ sandbox }) => (await sandbox.api('GET', '/nodes/pve/qemu')).map(({ name }) => name).sort();

const MARKED_NODE = '/api/v1/nodes/talos-01';
const setEra = (site, era) => site.kubernetes('PATCH', MARKED_NODE, { metadata: { labels: { era } } });

/** Every Talos bundle in the secrets folder, also those that were moved aside. */
function bundlesOf({ secrets }) {
  const files = existsSync(secrets) ? readdirSync(secrets, { recursive: true }) : [];
  return files.filter((file) => file.endsWith(BUNDLE)).map((file) => readFileSync(join(secrets, file), 'utf8'));
}

async function assertSettled(site, { bootstraps, removed }) {
  assert.deepEqual(await vmNames(site), Object.keys({ ...site.controlplane, ...site.workers }).sort());
  assert.equal((await site.history()).bootstraps.length, bootstraps);
  await site.assertUnharmed({ removed });
  await site.assertWhole();
  await site.assertUnchanged();
}

/** `args` is the command that meets the fault, and is then run again. `after` names a job whose outcome it starts from. */
const JOBS = {
  build: {
    args: ['run', 'site.yaml'],
    verify: (site) => assertSettled(site, { bootstraps: 1 }),
  },
  grow: {
    after: 'build',
    edit(site) {
      site.controlplane['talos-04'] = { vmid: 400 };
      site.workers['worker-01'] = { vmid: 500 };
    },
    args: ['run', 'site.yaml'],
    verify: (site) => assertSettled(site, { bootstraps: 0 }),
  },
  replace: {
    after: 'build',
    args: ['run', 'site.yaml', '--replace', 'talos-02', '--allow', 'destroy=talos-02'],
    verify: (site) => assertSettled(site, { bootstraps: 0, removed: [200] }),
  },
  prune: {
    after: 'build',
    edit: (site) => delete site.controlplane['talos-03'],
    args: ['run', 'site.yaml', '--allow', 'destroy=talos-03'],
    verify: (site) => assertSettled(site, { bootstraps: 0, removed: [300] }),
  },
  restart: {
    after: 'build',
    edit(site) {
      const change = { vm_memory: '8G', vm_data_disk: '80G', talos_patches: [{ machine: { env: { ROLLED: 'yes' } } }] };
      Object.assign(site.controlplane['talos-02'], change);
    },
    args: ['run', 'site.yaml', '--allow', 'restart'],
    verify: (site) => assertSettled(site, { bootstraps: 0 }),
  },
  upgrade: {
    after: 'build',
    edit(site) {
      site.controlplane['talos-02'].talos_extensions_own = ['siderolabs/intel-ucode'];
      site.vars.kubernetes_version = 'v1.35.1';
    },
    args: ['run', 'site.yaml', '--allow', 'restart'],
    verify: (site) => assertSettled(site, { bootstraps: 0 }),
  },
  restore: {
    after: 'build',
    async edit(site) {
      await setEra(site, 'saved');
      await site.converge('--tags', 'etcd-snapshot', '-e', 'snapshot=saved.db');
      await setEra(site, 'later');
    },
    args: ['run', 'restore.yaml', '-i', 'inventory/site', '-e', 'snapshot=saved.db', '--allow', 'destroy'],
    async verify(site) {
      assert.equal((await site.kubernetes('GET', MARKED_NODE)).metadata.labels.era, 'saved');
      assert.equal((await site.history()).split, false);
      assert.deepEqual((await site.sandbox.volumeEvents()).slice(site.volumeMark), []);
      await site.assertWhole();
      await site.assertUnchanged();
    },
  },
  destroy: {
    after: 'build',
    args: ['destroy', 'site.yaml', '--allow', 'destroy'],
    async verify(site) {
      const lists = await Promise.all(['roles', 'users', 'acl'].map((of) => site.sandbox.api('GET', `/access/${of}`)));
      const access = lists.flat().filter((row) => /ichor/i.test(JSON.stringify(row)));
      assert.deepEqual([await vmNames(site), await site.sandbox.control('/proxmox/volumes'), access], [[], [], []]);
      assert.ok(!existsSync(join(site.secrets, BUNDLE)), 'the secrets were not moved aside');
    },
  },
};

export const JOB_NAMES = Object.keys(JOBS);

/** Runs `work` on the project as the job finds it, in a sandbox of its own. */
async function withSite(job, work) {
  const directory = join(scratch(), 'sandbox');
  if (job.after) cpSync((await undisturbed(job.after)).directory, directory, { recursive: true });
  const site = await newSite({ after() {} }, { sandbox: { directory } });
  try {
    // A copy whose Image Factory has another port needs another installer in its configs.
    const moved = job.after && (await undisturbed(job.after)).factory !== site.sandbox.vars.talos_factory_url;
    if (moved) await site.converge('--tags', 'apply-talos-config');
    await site.forgetHistory();
    await job.edit?.(site);
    return await work(site);
  } finally {
    await site.sandbox.stop();
  }
}

const outcomes = new Map();

/** The writes of a job that nothing disturbs, and the sandbox's folder as it leaves it. */
function undisturbed(name) {
  const work = async (site) => {
    const { writes } = expectExit(await site.ichor(JOBS[name].args), 0);
    return { writes, directory: site.sandbox.directory, factory: site.sandbox.vars.talos_factory_url };
  };
  if (!outcomes.has(name)) outcomes.set(name, withSite(JOBS[name], work));
  return outcomes.get(name);
}

const labelOf = ({ service, method, path }) => `${service} ${method} ${path.replace('/api2/json', '')}`;
const countOf = (write, writes) => writes.filter((other) => labelOf(other) === labelOf(write)).length;

async function loseReply(site, job, rule, write, usual) {
  const fault = await site.sandbox.fault(rule);
  const run = await site.ichor(job.args);
  assert.equal((await fault.struck()).length, 1, `the run ended before that call: ${run.errors}`);
  if (run.code !== 0) {
    expectExit(run, 2);
    assert.match(run.errors[0], /run (it )?again/i, 'the error gives no next step');
  }
  // Proxmox takes only one of two writes that name the same digest of a VM's config.
  const isFirstWithItsDigest = ({ path, params }, index) =>
    !params?.digest ||
    run.writes.findIndex((one) => one.path === path && one.params?.digest === params.digest) === index;
  const writes = run.writes.filter(isFirstWithItsDigest);
  // A schematic is stored under its own hash, so it may be sent again.
  if (write.service !== 'factory') assert.ok(countOf(write, writes) <= usual, 'the write was repeated');
}

/** One case for each write of the job and each mishap. Hosts work side by side, so a write goes by its path, not its turn. */
export async function casesOf(name) {
  const job = JOBS[name];
  const { writes } = await undisturbed(name);
  const cases = writes.flatMap((write, index) =>
    Object.entries(MISHAPS).map(([mishap, how]) => {
      const { service, method } = write;
      const nth = countOf(write, writes.slice(0, index + 1));
      const rule = { service, method, path: `^${write.path.replace(/\W/g, '\\$&')}$`, write: true, nth, ...how };
      const work = async (site) => {
        const env = { TMPDIR: scratch() };
        if (how.action === 'hold') await site.sandbox.killAt(rule, () => site.start(job.args, { env }));
        else await loseReply(site, job, rule, write, countOf(write, writes));
        const [bundle] = bundlesOf(site);
        if (service === 'talos') assert.ok(bundle, 'a node was given secrets that were not stored');

        assert.equal(expectExit(await site.ichor(job.args, { env }), 0).recap.deferred, 0);
        assert.deepEqual(readdirSync(env.TMPDIR), [], 'temporary files were left');
        const kept = bundlesOf(site);
        assert.ok(kept.length === 1 && kept[0] === (bundle ?? kept[0]), 'the Talos secrets were lost or made again');
        await job.verify(site);
      };
      return { title: `${name} ${mishap} ${labelOf(write)} (${nth})`, run: () => withSite(job, work) };
    }),
  );
  // A seed then picks the same cases each time.
  return cases.sort((one, other) => one.title.localeCompare(other.title, 'en'));
}
