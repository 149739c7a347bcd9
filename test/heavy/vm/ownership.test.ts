import assert from 'node:assert/strict';
import { test } from 'node:test';
import { disk, risksOf, startLab } from '../../vm/lab.ts';

const stopped = (vmid, more = {}) => ({ vmid, state: 'stopped', ...more });
const destroy = (lab, vms, exit = 0) => lab.run(vms, ['--allow', 'destroy'], { command: 'destroy', exit });

test('a VM that we did not make is untouched until it is adopted, which restarts nothing', async (t) => {
  const lab = await startLab(t);
  await lab.byHand(100, { name: 'old', description: 'Theirs.', tags: 'db', scsi0: 'local-lvm:1' });
  await lab.vm('POST', 100, '/status/start');
  const before = await lab.config(100);
  const vms = { old: { onboot: true } };

  const held = await lab.run(vms, [], { exit: 3 });
  assert.deepEqual([risksOf(held), held.writes], [['onboot safe held', 'owner adopt held'], []]);
  assert.equal(held.host.old.result.address, '(known after apply)');
  await lab.run(vms, ['--allow', 'adopt']);
  const config = await lab.config(100);
  assert.deepEqual([config.tags, config.smbios1, await lab.pending(100)], ['db;ichor-lab', before.smbios1, []]);
  assert.match(config.description, /^Theirs\.\n\n<!-- ichor:1 /);

  await lab.run({ old: { description: 'Ours.', tags: null } });
  await lab.assertSettled({ old: { description: 'Ours.', tags: [] } });
});

test("what is not the playbook's VM is refused", async (t) => {
  const lab = await startLab(t);
  await lab.run({ moved: stopped(100) });
  await lab.byHand(101, { name: 'theirs' });
  await lab.byHand(102, { name: 'other', tags: 'ichor-prod' });
  await lab.byHand(103, { name: 'twin' });
  await lab.byHand(104, { name: 'twin' });
  await lab.byHand(105, { name: 'golden' });
  await lab.vm('POST', 105, '/template');
  await lab.sandbox.control('/proxmox/container', { vmid: 106, name: 'box' });
  await lab.byHand(107, { name: 'future', description: '<!-- ichor:2 vmid=107 -->' });
  await lab.assertRefused(
    {
      moved: [stopped(200), /should have the id 200, but exists as VM 100/],
      renamed: [stopped(101), /VM 101 is named theirs, not renamed/],
      other: [stopped(102), /belongs to another cluster \(ichor-prod\)/],
      twin: [{}, /VMs 103 and 104 are all named twin/],
      golden: [stopped(105), /is a template/],
      box: [stopped(106), /belongs to a container/],
      future: [stopped(107), /version 2/],
    },
    ['--allow', 'adopt,restart'],
  );
  // With ids of its own, a second cluster may use the same names.
  await lab.run({ other: stopped(300) });
});

test('a VM that the token cannot see is an error, with or without its id', async (t) => {
  const lab = await startLab(t);
  await lab.run({ numbered: stopped(200), named: { state: 'stopped' } });
  for (const vmid of await lab.ids()) {
    await lab.api('PUT', '/access/acl', { path: `/vms/${vmid}`, users: 'guide@pve', roles: 'NoAccess' });
  }
  await lab.assertRefused({ numbered: [stopped(200), /id 200 .* may not see/], named: [{}, /id 100 .* may not see/] });
});

test('prune and destroy take what we made, and never a clone that was made by hand', async (t) => {
  const lab = await startLab(t);
  lab.after = [{ prune: {} }];
  await lab.byHand(102, { name: 'adopted' });
  const vms = { keep: stopped(100), adopted: stopped(102) };
  await lab.run({ ...vms, drop: { vmid: 101, disks: { scsi0: disk(1) } } }, ['--allow', 'adopt']);
  await lab.vm('POST', 100, '/clone', { newid: 200, name: 'copy' });
  await lab.vm('POST', 102, '/clone', { newid: 201, name: 'adopted-copy' });
  assert.equal((await lab.config(201)).tags, 'ichor-lab');

  const held = await lab.run({ ...vms, copy: stopped(200) }, [], { exit: 3 });
  assert.deepEqual([risksOf(held.host.copy), held.writes], [['owner adopt held'], []]);
  const pruned = await lab.converge(vms, ['--allow', 'destroy=drop']);
  assert.deepEqual(
    pruned.changes.map(({ action, machine }) => [action, machine]),
    [['delete', 'drop']],
  );
  assert.deepEqual([await lab.ids(), await lab.volumes()], [[100, 102, 200, 201], []]);

  await destroy(lab, { ...vms, copy: stopped(200), never: stopped(300) });
  assert.deepEqual(await lab.ids(), [200, 201]);
  assert.deepEqual((await destroy(lab, vms)).writes, []);
});

test('removal honours protection, and never deletes a volume that something else attached', async (t) => {
  const lab = await startLab(t);
  const vm = (vmid, more) => ({ vmid, disks: { scsi0: disk(1), scsi1: null }, ...more });
  const vms = { safe: vm(100, { protection: true }), shared: vm(101), named: vm(102) };
  await lab.run(vms);
  for (const [vmid, owner] of [
    [101, 9999],
    [102, 102],
  ]) {
    const filename = `vm-${owner}-pvc-data`;
    await lab.api('POST', '/nodes/pve/storage/local-lvm/content', { vmid: owner, filename, size: '1G' });
    await lab.set(vmid, { scsi1: `local-lvm:${filename}` });
  }
  await lab.assertSettled(vms);

  const absent = (vmid) => ({ vmid, state: 'absent' });
  await lab.assertRefused(
    { safe: [absent(100), /is protected/], named: [absent(102), /would delete local-lvm:vm-102-pvc-data/] },
    ['--allow', 'destroy=safe,named'],
  );
  const { host } = await lab.run({ shared: absent(101) }, ['--allow', 'destroy=shared']);
  assert.deepEqual([host.shared.result.status, await lab.ids()], ['absent', [100, 102]]);
  assert.ok((await lab.volumes()).includes('local-lvm:vm-9999-pvc-data'));
});

test('--replace gives a new disk and UUID, and the same MAC', async (t) => {
  const lab = await startLab(t);
  const vms = { one: { disks: { scsi0: disk(1) }, networks: { net0: {} } } };
  const before = (await lab.run(vms)).host.one.result;
  const after = (await lab.run(vms, ['--replace', 'one', '--allow', 'destroy=one'])).host.one.result;
  assert.deepEqual(after.macs, before.macs);
  assert.notEqual(after.uuid, before.uuid);
  assert.equal((await lab.volumes()).length, 1);
});
