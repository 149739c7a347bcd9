import assert from 'node:assert/strict';
import { test } from 'node:test';
import { disk, startLab } from '../../vm/lab.ts';

test("a node's list of VMs fails while one of them leaves, and is asked for again", async (t) => {
  const lab = await startLab(t);
  const vms = Object.fromEntries(
    Array.from({ length: 6 }, (_, n) => [`vm-${n}`, { vmid: 100 + n, state: 'stopped', disks: { scsi0: disk(1) } }]),
  );
  await lab.run(vms);
  await lab.sandbox.control('/timing', { volume: 5000, listing: 5500 });
  const { body } = await lab.sandbox.request('DELETE', '/nodes/pve/qemu/100');
  const { status, reason: message } = await lab.sandbox.request('GET', '/nodes/pve/qemu');
  assert.deepEqual([status, await lab.sandbox.taskOutcome(body.data)], [500, 'OK']);

  await lab.sandbox.control('/timing', { volume: 10, listing: 20 });
  const fault = await lab.sandbox.fault({ method: 'GET', path: /\/qemu$/, status, message });
  await lab.run(vms, ['--allow', 'destroy'], { command: 'destroy' });
  assert.deepEqual([(await fault.struck()).length, await lab.ids()], [1, []]);
});

test('a disk that is larger than its configuration says is measured again', async (t) => {
  const lab = await startLab(t);
  const sized = (vmid, size) => ({ vmid, disks: { scsi0: disk(size, { ssd: true }) } });
  await lab.run({ grown: sized(100, 1), beyond: sized(101, 1) });
  for (const vmid of [100, 101]) {
    await lab.sandbox.control('/proxmox/resize-volume', { volid: `local-lvm:vm-${vmid}-disk-0`, bytes: 4 * 2 ** 30 });
  }
  const run = await lab.run({ grown: sized(100, 4), beyond: sized(101, 2) }, [], { exit: 2 });
  assert.equal(run.host.grown.status, 'changed');
  assert.equal((await lab.config(100)).scsi0, 'local-lvm:vm-100-disk-0,size=4G,ssd=1');
  assert.match(run.host.beyond.error, /is 4G, and a disk cannot shrink to 2G/);
});

test("a template whose disk waited in vain for the storage's lock still gets a base disk", async (t) => {
  const lab = await startLab(t);
  lab.before = [{ 'ensure-template': { name: 'ubuntu', storage: 'vmstore', ...(await lab.cloudImage()) } }];
  const fault = await lab.sandbox.fault({ path: /\/template$/, action: 'hold' });
  const run = lab.run({ linked: { clone: 'ubuntu', full_clone: false, state: 'stopped' } });
  await fault.hit();
  await lab.sandbox.control('/proxmox/jam-lock', { lock: 'storage-vmstore' });
  await fault.remove({ proceed: true });
  assert.equal((await run).writes.filter(({ path }) => path.endsWith('/template')).length, 2);
  assert.match((await lab.config(9000)).scsi0, /base-9000-disk-0/);
});

test("every warning of a task is passed on, wherever it is in the task's log", async (t) => {
  const lab = await startLab(t);
  const disks = Object.fromEntries([0, 1, 2].map((n) => [`scsi${n}`, disk(1, { iothread: true })]));
  const { output } = await lab.run({ one: { bios: 'ovmf', disks } });
  assert.match(output, /starting VM 100 \(one\): no efidisk configured/);
  assert.match(output, /iothread is only valid/);
});

test('a download that a firewall leaves unanswered is stopped, and the file is uploaded', async (t) => {
  const lab = await startLab(t);
  await lab.sandbox.control('/proxmox/node', { name: 'pve', firewalled: true });
  await lab.sandbox.control('/timing', { connectTimeout: 3000 });
  lab.before = [{ 'ensure-iso': await lab.serve('a.iso', Buffer.alloc(4096)) }];
  await lab.run({ none: { state: 'absent' } });
  await lab.sandbox.control('/proxmox/settle', {});
  const outcomes = (await lab.sandbox.control('/proxmox/tasks')).map(({ type, exitstatus }) => `${type} ${exitstatus}`);
  assert.deepEqual(outcomes.sort(), ['download received interrupt', 'imgcopy OK']);
  assert.deepEqual(await lab.volumes('local'), ['local:iso/a.iso']);
});

test('a change that the running VM fails to take is held for a restart', async (t) => {
  const lab = await startLab(t);
  const vms = (bridge) => ({
    one: { vmid: 100, shutdown_timeout: 1, force_stop: true, networks: { net0: { bridge } } },
  });
  await lab.run(vms('vmbr0'));
  const fault = await lab.sandbox.fault({ write: true, action: 'hold' });
  const running = lab.run(vms('vmbr1'), [], { exit: 3 });
  await fault.hit();
  // The bridge is gone for as long as the write takes.
  await lab.sandbox.control('/proxmox/node', { name: 'pve', bridges: ['vmbr0'] });
  const nextRead = await lab.sandbox.fault({ path: /\/pending$/, action: 'hold' });
  await fault.remove({ proceed: true });
  await nextRead.hit();
  await lab.sandbox.control('/proxmox/node', { name: 'pve', bridges: ['vmbr0', 'vmbr1'] });
  await nextRead.remove({ proceed: true });
  const { output, changes } = await running;
  assert.match(output, /could not take a change while running: bridge 'vmbr1' does not exist/);
  assert.deepEqual([changes.at(-1).risk, changes.at(-1).note], ['restart', 'a restart is owed']);

  await lab.converge(vms('vmbr1'), ['--allow', 'restart']);
  assert.match((await lab.config(100)).net0, /bridge=vmbr1/);
});
