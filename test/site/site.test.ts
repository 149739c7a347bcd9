import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { atEnd, thisFile } from '../support/cleanup.ts';
import { expectExit, scratch } from '../support/ichor.ts';
import { newSite, withStatus } from '../support/site.ts';

// One cluster goes through all of these, in order.
const site = await newSite(thisFile);
const { sandbox } = site;
const HOSTS = ['talos-01', 'talos-02', 'talos-03'];
const SCHEMATIC = '88d1f7a5c4f1d3aba7df787c448c1d3d008ed29cfb34af53fa0df4336a56040b';
const created = (run) => [...new Set(run.changes.filter(({ action }) => action === 'create').map((c) => c.resource))];
let listed = [];

test('--check on an empty node lists what would be made, and writes nothing', async () => {
  const run = expectExit(await site.run('--check'), 0);
  listed = created(run);
  for (const resource of [
    'role Ichor',
    'Talos secrets',
    'etcd',
    ...HOSTS.flatMap((h) => [`vm ${h}`, `Talos config of ${h}`]),
  ]) {
    assert.ok(listed.includes(resource), `${resource} is not in ${listed}`);
  }
  assert.match(listed.join(), /token .*88d1f7a5/);
  assert.match(JSON.stringify(run.changes), /x86-64-v2-AES/);
  assert.deepEqual(run.writes, []);
  assert.ok(!existsSync(join(site.secrets, 'talos-secrets.yaml')));
});

test('a run builds a healthy cluster, shows no secret, and ends by saying how to use it', async () => {
  const run = await site.converge('--diff', '-vvv');
  assert.deepEqual(
    created(run)
      .filter((resource) => listed.includes(resource))
      .sort(),
    [...listed].sort(),
  );
  await site.assertWhole();
  const { bootstraps, installs } = await site.history();
  assert.deepEqual(bootstraps, ['talos-01']);
  assert.deepEqual(
    installs.map(({ slot }) => slot),
    ['scsi0', 'scsi0', 'scsi0'],
  );
  assert.match(
    await site.configOf('talos-02'),
    new RegExp(`installer/${SCHEMATIC}:v1.12.1[\\s\\S]*allowSchedulingOnControlPlanes: true`),
  );

  const vm = await sandbox.api('GET', '/nodes/pve/qemu/200/config');
  const { name, machine, bios, cores, cpu, memory, scsihw, vga, onboot } = vm;
  assert.deepEqual(
    [name, machine, bios, cores, cpu, Number(memory), scsihw, vga, onboot],
    ['talos-02', 'q35', 'ovmf', 2, 'x86-64-v2-AES', 6144, 'virtio-scsi-pci', 'qxl', 1],
  );
  assert.match(vm.scsi1, /^local-lvm:.*cache=none,discard=on,size=64G/);

  assert.match(run.recap.notes.at(-2), /^Back up .*talos-secrets.yaml/);
  assert.match(run.recap.notes.at(-1), /export KUBECONFIG=\S+kubeconfig TALOSCONFIG=\S+talosconfig$/);
  for (const file of ['talos-secrets.yaml', 'kubeconfig', 'talosconfig']) {
    assert.equal(statSync(join(site.secrets, file)).mode & 0o777, 0o600);
  }
  const bundle = parse(readFileSync(join(site.secrets, 'talos-secrets.yaml'), 'utf8'));
  for (const secret of [bundle.trustdinfo.token, bundle.cluster.secret, bundle.certs.os.key]) {
    assert.ok(!run.output.includes(secret));
  }
  await site.forgetHistory();
});

const callsIn = (events, wanted) => events.filter(({ kind }) => kind === wanted).map(({ detail }) => detail);

test('a second run reports no change, makes no write, and asks no node anything twice', async () => {
  const { changes, writes, events } = await site.converge('-vv');
  assert.deepEqual([changes, writes], [[], []]);
  const reads = callsIn(events, 'talos');
  assert.deepEqual([reads.length, new Set(reads).size, callsIn(events, 'talosctl')], [13, 13, ['version']]);
});

test('the cache of configs holds only digests, and losing it costs one talosctl for each node', async () => {
  const env = { ICHOR_CACHE_DIR: scratch() };
  const programs = async (...flags) => {
    const { events, changes } = expectExit(
      await site.ichor(['run', 'site.yaml', '--check', '-vv', ...flags], { env }),
      0,
    );
    return {
      made: callsIn(events, 'talosctl').filter((call) => call === 'gen config').length,
      changes: changes.length,
    };
  };
  assert.deepEqual(
    [await programs(), await programs()],
    [
      { made: 3, changes: 0 },
      { made: 0, changes: 0 },
    ],
  );
  const folder = join(env.ICHOR_CACHE_DIR, 'talos-configs/1');
  assert.deepEqual(
    readdirSync(folder).map((file) => /^[\da-f]{64}$/.test(readFileSync(join(folder, file), 'utf8'))),
    [true, true, true],
  );
  assert.deepEqual(await programs('-e', '{ "nameservers": ["198.18.0.1"] }'), { made: 3, changes: 3 });
});

test('a memory change is held, and with consent the nodes restart one at a time', async () => {
  site.vars.vm_memory = 8192;
  const held = expectExit(await site.run(), 3);
  assert.deepEqual(
    withStatus(held, 'held').sort(),
    HOSTS.map((host) => `${host} ensure-vm`),
  );
  assert.deepEqual(held.writes, []);

  await site.converge('--allow', 'restart');
  const steps = (await site.history()).events.filter(({ event }) => /^(cordon|power-on|uncordon)$/.test(event));
  assert.deepEqual(
    steps.map(({ event, guest }) => `${event} ${guest}`),
    HOSTS.flatMap((host) => [`cordon ${host}`, `power-on ${host}`, `uncordon ${host}`]),
  );
  await site.assertUnharmed();
  await site.assertWhole();
});

test('configured nodes with no secrets at hand are a hard stop, also under --limit', async (t) => {
  const bundle = join(site.secrets, 'talos-secrets.yaml');
  renameSync(bundle, `${bundle}.away`);
  atEnd(t, () => renameSync(`${bundle}.away`, bundle));
  site.workers['worker-01'] = { vmid: 400 };
  const run = expectExit(await site.run('--limit', 'worker-01'), 2);
  assert.match(run.errors[0], /talos-0\d at \S+ is already configured, but the cluster's secrets are missing/);
  assert.ok(!existsSync(bundle));
  assert.deepEqual(
    run.writes.filter(({ service }) => service === 'talos'),
    [],
  );
});

test('an added worker joins, and a removed one is pruned only when it is named', async () => {
  await site.converge();
  await site.assertWhole();
  assert.doesNotMatch(await site.configOf('talos-01'), /allowSchedulingOnControlPlanes/);

  delete site.workers['worker-01'];
  const held = expectExit(await site.run('--tags', 'prune', '--allow', 'destroy'), 3);
  assert.deepEqual(held.writes, []);
  await site.converge('--allow', 'destroy=worker-01');
  await site.assertWhole();
  await site.assertUnharmed({ removed: [400] });
  assert.equal(await site.guest('worker-01'), undefined);
});
