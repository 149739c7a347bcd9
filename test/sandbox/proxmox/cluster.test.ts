import assert from 'node:assert/strict';
import { test } from 'node:test';
import { thisFile } from '../../support/cleanup.ts';
import { eventually, startSandbox } from '../../support/sandbox.ts';
import { serveFiles } from './file-server.ts';

const sandbox = await startSandbox(thisFile, { nodes: 3, pve: 8 });
const api = sandbox.api.bind(sandbox);
const origin = await serveFiles(thisFile);
const download = (node, filename, url) =>
  api('POST', `/nodes/${node}/storage/local/download-url`, { content: 'iso', filename, url });

test('version 8 has its own privileges and parameters, and keeps the tags of a new VM as they were sent', async () => {
  const privileges = Object.keys(await api('GET', '/access/roles/Administrator'));
  assert.equal(privileges.length, 42);
  await assert.rejects(
    api('POST', '/access/roles', { roleid: 'New', privs: 'VM.GuestAgent.Audit' }),
    /invalid privilege/,
  );
  await assert.rejects(api('POST', '/nodes/pve/qemu', { vmid: 100, 'allow-ksm': 0 }), /not defined in schema/);
  await api('POST', '/nodes/pve/qemu', { vmid: 100, tags: 'B,a', agent: 1 });
  assert.equal((await api('GET', '/nodes/pve/qemu/100/config')).tags, 'B,a');

  const { value } = await api('POST', '/access/users/root@pam/token/audit');
  await api('PUT', '/access/acl', { path: '/', tokens: 'root@pam!audit', roles: 'PVEAuditor' });
  const asToken = api(
    'GET',
    '/nodes/pve/qemu/100/agent/network-get-interfaces',
    {},
    { token: `root@pam!audit=${value}` },
  );
  await assert.rejects(asToken, /403 .*VM\.Monitor/);
  await assert.rejects(api('PUT', '/access/users/root@pam/token/audit', { regenerate: 1 }), /not defined in schema/);
});

test("local storage and tasks are each node's own, and shared storage is everyone's", async () => {
  const upid = await download('pve2', 'own.iso', `${origin}/to?/talos.iso`);
  assert.deepEqual(await api('GET', '/nodes/pve/storage/local/content'), []);
  assert.equal((await api('GET', '/nodes/pve2/storage/local/content'))[0].size, 358_400);
  await assert.rejects(api('GET', `/nodes/pve/tasks/${upid}/status`), /no such task/);

  await api('POST', '/storage', { storage: 'nas', type: 'nfs', server: 'nas', export: '/vms', content: 'images' });
  await api('POST', '/nodes/pve/qemu', { vmid: 110, scsi0: 'nas:1' });
  await api('POST', '/nodes/pve/qemu/110/clone', { newid: 111, target: 'pve3' });
  assert.equal((await api('GET', '/nodes/pve3/qemu/111/config')).scsi0, 'nas:111/vm-111-disk-0.raw,size=1G');
  const local = api('POST', '/nodes/pve/qemu/110/clone', { newid: 112, target: 'pve3', storage: 'local-lvm' });
  await assert.rejects(local, /VM uses local storage/);
});

test('a node dials only loopback, also after a redirect', async () => {
  const outside = `http://0.0.0.0:${new URL(origin).port}/talos.iso`;
  for (const url of [outside, `${origin}/to?${outside}`])
    await assert.rejects(download('pve', 'a.iso', url), /exit code 4/);
  await assert.rejects(api('GET', '/nodes/pve/query-url-metadata', { url: outside }), /Can't connect/);
});

test('a migration takes the disks along, and is stopped by a local ISO', async () => {
  await download('pve', 'here.iso', `${origin}/talos.iso`);
  await api('POST', '/nodes/pve/qemu', { vmid: 120, scsi0: 'local-lvm:4', ide2: 'local:iso/here.iso,media=cdrom' });
  await api('POST', '/nodes/pve/qemu/120/status/start');
  const migrate = (params) => api('POST', '/nodes/pve/qemu/120/migrate', { target: 'pve2', ...params });
  await assert.rejects(migrate({}), /without --online/);
  await assert.rejects(migrate({ online: 1, 'with-local-disks': 1 }), /migration aborted/);
  await api('PUT', '/nodes/pve/qemu/120/config', { ide2: 'none,media=cdrom' });
  await migrate({ online: 1, 'with-local-disks': 1 });

  await assert.rejects(api('GET', '/nodes/pve/qemu/120/config'), /does not exist/);
  assert.equal((await api('GET', '/nodes/pve2/qemu/120/status/current')).status, 'running');
  const disksOn = async (node) => (await api('GET', `/nodes/${node}/storage/local-lvm/content`, { vmid: 120 })).length;
  assert.deepEqual([await disksOn('pve'), await disksOn('pve2')], [0, 1]);
});

test('a mapped PCI device must be on the node that starts the VM', async () => {
  await api('POST', '/cluster/mapping/pci', { id: 'gpu', map: 'node=pve2,path=0000:01:00.0,id=10de:2684' });
  const vm = { machine: 'q35', hostpci0: 'mapping=gpu,pcie=1' };
  await api('POST', '/nodes/pve/qemu', { vmid: 130, ...vm });
  await api('POST', '/nodes/pve2/qemu', { vmid: 131, ...vm });
  await assert.rejects(api('POST', '/nodes/pve/qemu/130/status/start'), /mapping not found for 'gpu'/);
  await api('POST', '/nodes/pve2/qemu/131/status/start');
});

test('a container takes an id, and shows only in the lists of the cluster', async () => {
  await sandbox.control('/proxmox/container', { vmid: 140, name: 'dns' });
  assert.equal((await api('GET', '/cluster/resources', { type: 'vm' })).find(({ vmid }) => vmid === 140).type, 'lxc');
  await assert.rejects(api('GET', '/nodes/pve/qemu/140/config'), /does not exist/);
  await assert.rejects(api('POST', '/nodes/pve2/qemu', { vmid: 140 }), /CT 140 already exists on node 'pve'/);
});

test('an offline node answers 595 while its figures linger, and two cost the quorum', async () => {
  const listed = async () => (await api('GET', '/cluster/resources', { type: 'vm' })).find(({ vmid }) => vmid === 150);
  await api('POST', '/nodes/pve3/qemu', { vmid: 150, onboot: 1, start: 1 });
  await eventually(async () => (await listed()).status === 'running');
  await sandbox.control('/proxmox/node', { name: 'pve3', online: false });
  await sandbox.control('/proxmox/push-statistics', {});
  assert.equal((await sandbox.request('GET', '/nodes/pve3/qemu')).status, 595);
  assert.equal((await listed()).status, 'running');
  await api('POST', '/pools', { poolid: 'still' });

  await sandbox.control('/proxmox/node', { name: 'pve2', online: false });
  await assert.rejects(api('POST', '/pools', { poolid: 'not' }), /no quorum/);
  for (const name of ['pve2', 'pve3']) await sandbox.control('/proxmox/node', { name, online: true });
  assert.equal((await api('GET', '/nodes/pve3/qemu/150/status/current')).status, 'running');
  assert.equal((await api('GET', '/nodes/pve2/qemu/120/status/current')).status, 'stopped');
});
