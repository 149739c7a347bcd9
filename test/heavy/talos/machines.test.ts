// Disk images, batches, and machines that are no VMs, in one inventory.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { atEnd, thisFile } from '../../support/cleanup.ts';
import { expectExit } from '../../support/ichor.ts';
import { newSite, warningsOf } from '../../support/site.ts';

const WORKERS = ['w1', 'w2', 'w3', 'w4', 'w5', 'w6'];
const site = await newSite(thisFile, {
  vars: { talos_boot: 'image', talos_timeout: 60, vm_memory: 2048 },
  controlplane: { 'talos-01': { vmid: 100 } },
  workers: Object.fromEntries(WORKERS.map((name) => [name, {}])),
});
const { sandbox } = site;
const machineChanges = (run) => run.changes.filter(({ resource }) => resource.startsWith('machine '));

test('VMs start from the disk image at their full size, with no ISO and no install', async () => {
  assert.deepEqual(expectExit(await site.run('--check'), 0).writes, []);
  await site.converge();
  const config = await sandbox.api('GET', '/nodes/pve/qemu/100/config');
  assert.deepEqual(
    [(await site.history()).installs, config.ide2, /size=32G/.test(config.scsi0)],
    [[], undefined, true],
  );
  await site.assertWhole();
  await site.assertUnchanged();
});

test('a budget that blocks evictions keeps a whole batch up', async (t) => {
  site.vars.talos_parallel_workers = '50%';
  for (const name of WORKERS) site.workers[name].talos_extensions_own = ['siderolabs/i915'];
  await sandbox.control('/kubernetes/evictions', { blocked: true });
  atEnd(t, () => sandbox.control('/kubernetes/evictions', { blocked: false }));
  await site.forgetHistory();
  expectExit(await site.run('--allow', 'restart', '-e', 'talos_drain_timeout=1'), 2);
  assert.deepEqual((await site.history()).outages, []);
});

test('one worker goes alone, and the others in batches of half of them, each drained', async (t) => {
  await sandbox.control('/timing', { talosReboot: 2500 });
  atEnd(t, () => sandbox.control('/timing', { talosReboot: 100 }));
  await site.forgetHistory();
  await site.converge('--allow', 'restart');
  const { outages, mostUnreachable, events } = await site.history();
  assert.deepEqual(mostUnreachable.sort(), ['w4', 'w5', 'w6']);
  assert.ok(outages[0].until <= outages[1].from);
  assert.deepEqual(
    events.filter(({ event }) => event === 'upgrade').map(({ drained }) => drained),
    WORKERS.map(() => true),
  );
  await site.assertWhole();
});

test('machines that are no VMs join, with no guest agent', async () => {
  site.workers.nuc = { talos_metal: await site.bootMetal('nuc', '02:00:00:00:00:51') };
  const box = {
    talos_metal: await site.bootMetal('box', '02:00:00:00:00:52'),
    ip: '198.18.0.52/24',
    gateway: '198.18.0.1',
  };
  site.workers.box = box;
  assert.deepEqual(expectExit(await site.run('--check'), 0).writes, []);
  await site.converge();
  const { extensions, addresses } = await site.guest('box');
  assert.deepEqual([extensions, addresses], [['iscsi-tools', 'util-linux-tools'], ['198.18.0.52']]);
  assert.equal((await sandbox.api('GET', '/nodes/pve/qemu')).length, 7);
  await site.assertWhole();
  await site.assertUnchanged();
});

test('one is upgraded, and reset by --replace', async () => {
  site.workers.box.talos_extensions_own = ['siderolabs/intel-ucode'];
  await site.forgetHistory();
  await site.converge('--allow', 'restart');
  assert.deepEqual(await site.happened('upgraded'), ['box']);
  await site.converge('--replace', 'box', '--allow', 'destroy=box');
  assert.deepEqual(await site.happened('reset'), ['box']);
  await site.assertWhole();
});

test('one whose line goes is reset and removed with consent, also after a kill', async () => {
  delete site.workers.box;
  assert.deepEqual(
    machineChanges(await site.run('--check')).map(({ action, machine }) => [action, machine]),
    [['delete', 'box']],
  );
  assert.deepEqual(expectExit(await site.run('--allow', 'destroy'), 3).writes, []);
  await site.killAt({ method: 'Reset', when: 'before' }, '--allow', 'destroy=box');
  await site.converge('--allow', 'destroy=box');
  await site.assertWhole();
  await site.assertUnchanged();
  assert.equal((await site.guest('box')).phase, 'maintenance');
});

test('a Node without the mark is named, and left', async () => {
  const { nuc } = site.workers;
  delete site.workers.nuc;
  await site.patchNode('nuc', { machine: { nodeAnnotations: { 'ichor/machine': 'other' } } });
  const run = await site.converge('--allow', 'destroy=nuc');
  assert.deepEqual(run.writes, []);
  assert.match(warningsOf(run), /The Node nuc is not in the inventory/);
  site.workers.nuc = nuc;
});

test('destroy resets it', async () => {
  expectExit(await site.ichor(['destroy', 'site.yaml', '--allow', 'destroy']), 0);
  assert.equal((await site.guest('nuc')).phase, 'maintenance');
  const left = (await sandbox.control('/proxmox/volumes')).filter(
    (volume) => !JSON.stringify(volume).includes(':import/'),
  );
  assert.deepEqual(left, []);
});
