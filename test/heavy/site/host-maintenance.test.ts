import assert from 'node:assert/strict';
import { test } from 'node:test';
import { expectExit } from '../../support/ichor.ts';
import { buildSite, warningsOf } from '../../support/site.ts';
import {
  addGpus,
  assertGreen,
  buildOnThree,
  layoutOf,
  newOnThree,
  RANGE,
  summaryOf,
  switchOff,
  switchOn,
  vmOf,
  WITH_GPU,
  wentDown,
} from './three-hosts.ts';

const pinned = () => ({
  'cp-1': { proxmox_node: 'pve' },
  'cp-2': { proxmox_node: 'pve2' },
  'cp-3': { proxmox_node: 'pve3' },
});
const buildPinned = (t) => buildSite(t, { sandbox: { nodes: 3 }, controlplane: pinned(), vars: { talos_timeout: 60 } });
const zoneOf = async (site, name) =>
  (await site.kubernetes('GET', `/api/v1/nodes/${name}`)).metadata.labels['topology.kubernetes.io/zone'];

test('a node is emptied with no consent and no reboot, may be off, and gets its machines back', async (t) => {
  const site = await buildOnThree(t, { workers: { 'w-1': {}, 'w-2': {} }, vars: RANGE });
  const spread = await layoutOf(site);
  site.vars.proxmox_maintenance = ['pve2'];
  const check = expectExit(await site.run('--check'), 0);
  assert.match(warningsOf(check), /would lose its quorum/);
  // The stored token is enough.
  const tokenOnly = site.withoutSandboxFlag({ proxmox_username: null, proxmox_password: null });
  expectExit(await tokenOnly(['--secrets-dir', site.secrets]), 0);
  const away = await layoutOf(site);
  assert.deepEqual([Object.keys(away).length, Object.values(away).includes('pve2')], [5, false]);
  assert.equal(await zoneOf(site, 'cp-2'), away['cp-2']);
  await switchOff(site, 'pve2');
  await assertGreen(site);

  // One that is made meanwhile belongs on the emptiest node, and goes there afterwards.
  Object.assign(site.workers, { 'w-3': {}, 'w-4': {}, 'w-5': {} });
  await site.converge();
  site.vars.proxmox_maintenance = [];
  assert.match(warningsOf(await site.converge()), /cp-2 stays on \w+ and does not return to pve2 yet: pve2 is offline/);
  await switchOn(site, 'pve2');
  await site.converge();
  assert.deepEqual(await layoutOf(site), { ...spread, 'w-3': 'pve3', 'w-4': 'pve', 'w-5': 'pve2' });
  assert.deepEqual(await wentDown(site), []);
  await site.assertUnharmed();
  await site.assertWhole();
  await assertGreen(site);
});

test('what cannot be migrated is drained and shut down, stays down through a reboot of its node, and returns', async (t) => {
  const controlplane = { 'cp-1': { proxmox_node: 'pve2', ...WITH_GPU }, 'cp-2': {}, 'cp-3': {} };
  const site = await newOnThree(t, {
    controlplane,
    workers: { w: { proxmox_node: 'pve2', ...WITH_GPU } },
    vars: RANGE,
  });
  await addGpus(site);
  await site.converge();
  await site.forgetHistory();
  site.vars.proxmox_maintenance = ['pve2'];
  const held = expectExit(await site.run(), 3);
  assert.match(warningsOf(held), /w cannot be migrated live \(hostpci0 is passed through\)/);
  assert.equal(Object.keys(await layoutOf(site)).length, 4);

  await site.converge('--allow', 'restart');
  assert.deepEqual(Object.keys(await layoutOf(site)).sort(), ['cp-2', 'cp-3']);
  assert.deepEqual(
    (await site.nodes())
      .filter(({ cordoned }) => cordoned)
      .map(({ name }) => name)
      .sort(),
    ['cp-1', 'w'],
  );
  await assertGreen(site);
  await switchOff(site, 'pve2');
  await assertGreen(site);

  site.workers.new = {};
  await site.converge();
  assert.match((await vmOf(site, 'new')).config.ipconfig0, /192\.0\.2\.35\//, 'it took the address of one that is off');
  site.controlplane['cp-2'].vm_memory = '8G';
  const refused = expectExit(await site.run('--allow', 'restart'), 2);
  assert.match(refused.output, /etcd would lose quorum with cp-1 and cp-2 down together/);
  assert.deepEqual(refused.writes, []);
  delete site.controlplane['cp-2'].vm_memory;

  await switchOn(site, 'pve2');
  await assertGreen(site);
  site.vars.proxmox_maintenance = [];
  await site.converge();
  await site.assertUnharmed();
  await site.assertWhole();
  await assertGreen(site);
});

test('a cluster from before placement goes through maintenance by one line, and has its ISOs back', async (t) => {
  const site = await buildPinned(t);
  const before = await vmOf(site, 'cp-2');
  site.vars.proxmox_maintenance = ['pve2'];
  await site.converge();
  assert.notEqual((await layoutOf(site))['cp-2'], 'pve2');
  await assertGreen(site);
  delete site.vars.proxmox_maintenance;
  await site.converge();
  const after = await vmOf(site, 'cp-2');
  assert.deepEqual(
    [after.node, after.config, after.pending, after.running],
    ['pve2', before.config, {}, before.running],
  );
  await assertGreen(site);
});

test('a move that cuts its node off is taken back, and no other follows', async (t) => {
  const site = await buildSite(t, { sandbox: { nodes: 2 }, controlplane: { cp: {} }, workers: { a: {}, b: {} } });
  await site.sandbox.control('/proxmox/node', { name: 'pve2', bridges: [{ name: 'vmbr0', wire: 'elsewhere' }] });
  site.vars.talos_timeout = 8;
  const before = await layoutOf(site);
  const moved = () => ({ proxmox_node: 'pve2', vm_migrate: true, vm_overrides: { address_timeout: 5 } });
  site.workers = { a: moved(), b: moved() };
  const run = expectExit(await site.run(), 2);
  assert.match(run.errors[0], /The change was undone, and a is as it was/);
  assert.deepEqual(await layoutOf(site), before);
  assert.equal(run.writes.filter(({ path }) => path.endsWith('/migrate')).length, 2);
  await site.assertWhole();
});

test('a VM that was migrated by hand is followed with a warning, or with vm_migrate brought back', async (t) => {
  const site = await buildSite(t, { sandbox: { nodes: 3 } });
  await site.sandbox.api('PUT', '/nodes/pve/qemu/200/config', { ide2: 'none,media=cdrom' });
  await site.sandbox.api('POST', '/nodes/pve/qemu/200/migrate', { target: 'pve3', online: 1, 'with-local-disks': 1 });
  const followed = await site.converge();
  assert.match(warningsOf(followed), /talos-02 is on pve3, not pve, and is left there/);
  assert.deepEqual(summaryOf(followed), ['Node talos-02 labels.topology.kubernetes.io/zone safe']);
  await assertGreen(site);

  site.vars.vm_migrate = true;
  site.controlplane['talos-03'].proxmox_node = 'pve2';
  await site.converge();
  assert.deepEqual(await layoutOf(site), { 'talos-01': 'pve', 'talos-02': 'pve', 'talos-03': 'pve2' });
  assert.deepEqual(await wentDown(site), []);
  await assertGreen(site);
});

test('state: stopped ends well for a worker, a control plane, and a whole cluster of one', async (t) => {
  const stopped = { vm_overrides: { state: 'stopped' } };
  const site = await buildSite(t, { workers: { w: {} }, vars: { talos_timeout: 30 } });
  Object.assign(site.workers.w, stopped);
  Object.assign(site.controlplane['talos-01'], stopped);
  await site.converge('--allow', 'restart');
  assert.deepEqual(Object.keys(await layoutOf(site)).sort(), ['talos-02', 'talos-03']);
  await assertGreen(site);
  await site.converge('--tags', 'apply-talos-config,wait-talos');
  site.workers.w = {};
  delete site.controlplane['talos-01'].vm_overrides;
  await site.converge();
  await site.assertUnharmed();
  await site.assertWhole();
  await assertGreen(site);

  const small = await buildSite(t, { controlplane: { cp: {} }, workers: { w: {} }, vars: { talos_timeout: 30 } });
  Object.assign(small.controlplane.cp, stopped);
  await small.converge('--allow', 'restart');
  await assertGreen(small);
  Object.assign(small.workers.w, stopped);
  await small.converge('--allow', 'restart');
  assert.deepEqual(await layoutOf(small), {});
  await assertGreen(small);
});
