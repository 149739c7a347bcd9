import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BOOTABLE, disk, startLab } from '../../vm/lab.ts';

test('VMs go to their nodes, are followed when they move, and are not absent while a node is offline', async (t) => {
  const lab = await startLab(t, { nodes: 3 });
  const [, second, third] = (await lab.api('GET', '/nodes')).map(({ node }) => node).sort();
  lab.before = [
    { 'ensure-template': { name: 'ubuntu', vmid: 9000, storage: 'local-lvm', ...(await lab.cloudImage()) } },
  ];
  const vms = {
    roaming: { vmid: 100, state: 'stopped', disks: { scsi0: disk(1) } },
    named: { node: second, state: 'stopped' },
    far: { vmid: 200, node: third, clone: 'ubuntu', disks: { scsi0: { size: 20 } } },
  };
  const { host } = await lab.converge(vms);
  assert.deepEqual([host.named.result.node, host.far.result.node, await lab.status(200)], [second, third, 'running']);

  await lab.vm('POST', 100, '/migrate', { target: second });
  assert.equal((await lab.assertSettled(vms)).host.roaming.result.node, second);
  await lab.assertRefused({ linked: [{ ...vms.far, vmid: 201, full_clone: false }, /not shared with/] });

  await lab.sandbox.control('/proxmox/node', { name: second, online: false });
  await lab.assertRefused({ roaming: [vms.roaming, /node is offline/], named: [{ node: 'pve' }, /node is offline/] });
  await lab.assertSettled({ far: vms.far });
  const destroy = await lab.run(vms, ['--allow', 'destroy'], { command: 'destroy', exit: 2 });
  assert.deepEqual(destroy.writes, []);
});

test('thirty VMs get ids of their own without a lock timeout, and then cost two requests each', async (t) => {
  const lab = await startLab(t);
  const vm = {
    ...BOOTABLE,
    agent: true,
    disks: { scsi0: await lab.bootDisk({ agent: true }), scsi1: disk(1) },
    networks: { net0: {} },
    cloud_init: { ipconfig0: 'ip=dhcp' },
  };
  // All thirty queueing for the storage's lock at once would wait longer than this.
  await lab.sandbox.control('/timing', { volume: 120, lockTimeout: 3000 });
  const vms = Object.fromEntries(
    Array.from({ length: 30 }, (_, n) => [`vm-${n}`, n === 29 ? { ...vm, vmid: 101 } : vm]),
  );
  lab.after = [{ prune: {} }];
  const { host } = await lab.run(vms, ['--forks', '30']);
  assert.equal(host['vm-29'].result.vmid, 101);
  assert.equal(new Set(Object.values(host).map(({ result }) => result.address)).size, 30);
  const tasks = await lab.sandbox.control('/proxmox/tasks');
  assert.equal(tasks.filter(({ type }) => type === 'qmcreate').length, 30);
  assert.ok(!JSON.stringify(tasks).includes('got timeout'));

  const { requests } = await lab.assertSettled(vms);
  assert.ok(requests.length <= 2 * 30 + 6, `${requests.length} requests`);
});

test('a GPU is passed through by its mapping, which must exist on the node', async (t) => {
  const lab = await startLab(t);
  await lab.api('PUT', '/access/roles/Guide', { privs: 'Mapping.Use', append: 1 });
  await lab.api('POST', '/cluster/mapping/pci', { id: 'gpu', map: 'node=pve,path=0000:01:00.0,id=10de:2684' });
  await lab.assertRefused({
    one: [{ hostpci: { hostpci0: { mapping: 'gpv' } } }, /no PCI mapping gpv.*did you mean gpu/],
  });

  const vm = (hostpci0) => ({ one: { vmid: 100, state: 'stopped', machine: 'q35', hostpci: { hostpci0 } } });
  await lab.converge(vm({ mapping: 'gpu', pcie: true }));
  await lab.converge(vm({ mapping: 'gpu', 'x-vga': true }));
  assert.equal((await lab.config(100)).hostpci0, 'mapping=gpu,pcie=1,x-vga=1');
  await lab.converge(vm(null));
  assert.equal((await lab.config(100)).hostpci0, undefined);
});

test('a token that is confined to a pool makes its VMs there, and a missing privilege stops all of them', async (t) => {
  const lab = await startLab(t);
  const grant = (path, more) => lab.api('PUT', '/access/acl', { path, users: 'guide@pve', roles: 'Guide', ...more });
  await lab.api('POST', '/pools', { poolid: 'k8s' });
  await grant('/', { delete: 1 });
  for (const path of ['/pool/k8s', '/storage', '/sdn']) await grant(path);
  await lab.byHand(100, { name: 'hidden' });

  const vm = { pool: 'k8s', tags: ['a'], disks: { scsi0: disk(1) }, networks: { net0: {} } };
  await lab.converge({ one: vm });
  assert.equal((await lab.config(101)).tags, 'a;ichor-lab');
  await lab.assertSettled({ one: vm });

  const privs = lab.privileges.filter((privilege) => privilege !== 'VM.Config.Memory');
  await lab.api('PUT', '/access/roles/Guide', { privs: privs.join(',') });
  const run = await lab.run({ two: vm, three: { ...vm, memory: 1024 } }, [], { exit: 2 });
  assert.match(run.errors[0], /lacks VM.Config.Memory/);
  assert.deepEqual(run.writes, []);
});

test("Talos's disk image becomes a template, whose clone boots at its static address", async (t) => {
  const lab = await startLab(t);
  const talos = { version: 'v1.12.1', extensions: ['qemu-guest-agent'] };
  lab.before = [{ 'ensure-template': { name: 'talos', storage: 'local-lvm', talos } }];
  const vms = { cp: { clone: 'talos', disks: { scsi0: { size: 32 } }, cloud_init: { ipconfig0: 'ip=192.0.2.9/24' } } };
  const run = await lab.converge(vms);
  assert.match(run.tasks[0].result.installer, /nocloud-installer\/\w{64}:v1.12.1$/);
  const [guest] = await lab.sandbox.control('/guests');
  assert.deepEqual([guest.os, guest.addresses], ['talos', ['192.0.2.9']]);
  await lab.assertSettled(vms);
});
