// What was seen on Proxmox's own API code, and not in the sandbox until it was taught.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { warningsOf } from '../../support/site.ts';
import { BOOTABLE, disk, risksOf, startLab } from '../../vm/lab.ts';

const stopped = (more) => ({ state: 'stopped', ...more });
const withAdmin = ({ vars, sandbox }) => ({ ...vars, ...sandbox.vars });
const asRoot = (lab) => ({ ...withAdmin(lab), proxmox_token_id: null, proxmox_token_secret: null });

test('of thirty VMs, no more than three are asked for at once', async (t) => {
  const lab = await startLab(t);
  const vms = Object.fromEntries(Array.from({ length: 30 }, (_, n) => [`vm-${n}`, stopped({ vmid: 100 + n })]));
  const { requests } = await lab.run(vms, ['--forks', '30']);
  // A task has surely ended once its status was last asked for.
  const running = new Set();
  for (const [index, { method, path, params }] of requests.entries()) {
    if (method === 'POST' && path.endsWith('/qemu')) running.add(String(params.vmid));
    const [, vmid] = /qmcreate:(\d+):.*status$/.exec(decodeURIComponent(path)) ?? [];
    if (vmid && requests.findLastIndex((one) => one.path === path) === index) running.delete(vmid);
    assert.ok(running.size <= 3, [...running].join());
  }
  assert.equal((await lab.ids()).length, 30);
});

test("a lost worker's stub is cleared with root's login, and named with the command without it", async (t) => {
  const lab = await startLab(t);
  const vms = { a: stopped({ vmid: 100 }), b: stopped({ vmid: 101 }), c: stopped({}) };
  await lab.sandbox.control('/proxmox/lose-worker', { task: 'qmcreate:100' });
  const { host } = await lab.run(vms, [], { exit: 2 });
  assert.match(`${host.a.error} ${host.a.hint}`, /qm destroy 100 --skiplock/);
  assert.deepEqual([host.b.status, host.c.status], ['changed', 'changed']);

  const later = await lab.run({ ...vms, d: stopped({}) }, [], { exit: 3 });
  assert.match(later.host.a.reason, /qm destroy 100 --skiplock/);
  assert.doesNotMatch(later.output, /qm unlock/);
  assert.equal(later.host.d.status, 'changed');

  lab.vars = withAdmin(lab);
  await lab.run(vms);
  assert.equal((await lab.config(100)).name, 'a');
  await lab.sandbox.control('/proxmox/lose-worker', { task: 'qmcreate' });
  await lab.run({ ...vms, e: stopped({}) });
  const names = await Promise.all((await lab.ids()).map(async (vmid) => (await lab.config(vmid)).name));
  assert.deepEqual(names.sort(), ['a', 'b', 'c', 'd', 'e']);
});

test('a VM that NoAccess hides is not made a second time, whatever its id', async (t) => {
  const lab = await startLab(t);
  await lab.byHand(430, { name: 'db' });
  await lab.api('PUT', '/access/acl', { path: '/vms/430', users: 'guide@pve', roles: 'NoAccess' });
  await lab.assertRefused({ db: [{}, /the id 430 is taken by a guest that .* may not see/] });
});

test('what Proxmox refuses only when it is written is refused in the plan', async (t) => {
  const lab = await startLab(t);
  const vms = {
    snapped: stopped({ vmid: 100, disks: { scsi0: disk(1) } }),
    vmdk: stopped({ vmid: 101, disks: { scsi0: disk(1, { storage: 'vmstore', format: 'vmdk' }) } }),
    balloon: stopped({ vmid: 102, memory: 2048 }),
  };
  await lab.run(vms);
  await lab.vm('POST', 100, '/snapshot', { snapname: 'before' });
  await lab.set(102, { balloon: 1024 });
  const cases = {
    snapped: [{ disks: { scsi0: disk(1, { storage: 'vmstore' }) } }, /snapshot/],
    vmdk: [{ disks: { scsi0: { size: 2 } } }, /vmdk/],
    balloon: [{ memory: 512 }, /balloon/],
    misspelt: [{ cpu: 'x86-64-v2-EAS' }, /x86-64-v2-AES/],
  };
  await lab.assertRefused(cases, ['--check']);
  await lab.api('PUT', '/cluster/options', { 'user-tag-access': 'user-allow=list,user-allow-list=web' });
  await lab.api('PUT', '/access/roles/Guide', { privs: lab.privileges.filter((name) => name !== 'Sys.Modify').join() });
  await lab.assertRefused({ marked: [{}, /ichor-lab/] }, ['--check']);
});

test('values that do not read back as they were sent converge, or are refused', async (t) => {
  const lab = await startLab(t);
  lab.vars = asRoot(lab);
  const vms = {
    units: { options: { cpuunits: 20000 } },
    generation: { options: { vmgenid: 1 } },
    windows: { options: { ostype: 'win11' }, machine: null },
  };
  await lab.converge(vms);
  await lab.assertSettled(vms);
  assert.match((await lab.run({ zero: { description: '0' } }, ['--check'], { exit: 1 })).output, /lone 0/);
});

test('a physical disk is declared by its path, and takes root', async (t) => {
  const lab = await startLab(t);
  const path = '/dev/disk/by-id/ata-EXAMPLE_1';
  const vms = { nas: stopped({ vmid: 100, disks: { scsi0: disk(1), scsi1: { path, backup: false } } }) };
  await lab.assertRefused({ nas: [vms.nas, /root/] });
  lab.vars = asRoot(lab);
  await lab.converge(vms);
  await lab.assertSettled(vms);
  assert.match((await lab.config(100)).scsi1, /^\/dev\/disk\/by-id\/ata-EXAMPLE_1,backup=0/);
  await lab.vm('PUT', 100, '/config', { delete: 'scsi1' });
  assert.deepEqual(risksOf(await lab.converge(vms)), ['scsi1 safe']);
});

test('a VM with the older boot setting boots, and one on btrfs has a raw disk', async (t) => {
  const lab = await startLab(t);
  await lab.api('POST', '/storage', { storage: 'tree', type: 'btrfs', path: '/mnt/tree', content: 'images' });
  const vms = {
    old: stopped({ vmid: 100, ...BOOTABLE, disks: { scsi0: { ...(await lab.bootDisk()), storage: 'tree' } } }),
  };
  await lab.converge(vms);
  assert.match((await lab.config(100)).scsi0, /^tree:100\/vm-100-disk-0\.raw/);
  await lab.set(100, { boot: 'c', bootdisk: 'scsi0' });
  await lab.converge({ old: { ...vms.old, state: 'running' } });
  const [guest] = await lab.sandbox.control('/guests');
  assert.equal(guest.systemDisk, 'scsi0');
});

test('a VM whose node lacks its CPU moves only when it may be down', async (t) => {
  const lab = await startLab(t, { nodes: 2 });
  await lab.sandbox.control('/proxmox/node', { name: 'pve2', cpuModel: 'Another CPU' });
  const vm = { vmid: 100, ...BOOTABLE, disks: { scsi0: await lab.bootDisk() }, migrate: true };
  await lab.converge({ db: vm });
  const moved = { db: { ...vm, node: 'pve2' } };
  assert.deepEqual(risksOf(await lab.run(moved, [], { exit: 3 })), ['node restart held']);
  await lab.converge(moved, ['--allow', 'restart']);
  assert.deepEqual([(await lab.guests())[0].node, await lab.status(100)], ['pve2', 'running']);
  await lab.assertSettled(moved);
  assert.match(warningsOf(await lab.assertSettled({ db: { ...vm, migrate: false } })), /db is on pve2, not pve/);
});

test('an ISO goes in the run that puts its successor in the drive', async (t) => {
  const lab = await startLab(t);
  lab.vars = withAdmin(lab);
  const [old, next] = [await lab.iso('old.iso'), await lab.iso('next.iso')];
  await lab.run({ db: { disks: { ide2: { iso: old } } } });
  lab.after = [{ 'ensure-iso': { name: 'old.iso', url: 'https://example.test/old.iso', state: 'absent' } }];
  await lab.converge({ db: { disks: { ide2: { iso: next } } } }, ['--allow', 'destroy']);
  assert.deepEqual(await lab.volumes('local'), [next]);
});
