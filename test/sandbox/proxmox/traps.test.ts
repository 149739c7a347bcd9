import assert from 'node:assert/strict';
import { test } from 'node:test';
import { atEnd, thisFile } from '../../support/cleanup.ts';
import { eventually, startSandbox } from '../../support/sandbox.ts';

// What the recordings cannot show: time, concurrency, and calls that they do not make.

const sandbox = await startSandbox(thisFile);
const api = sandbox.api.bind(sandbox);
const begin = async (...call) => (await sandbox.request(...call)).body.data;

async function create(vmid, params = {}, { running = false } = {}) {
  await api('POST', '/nodes/pve/qemu', { vmid, ...params });
  if (running) await api('POST', `/nodes/pve/qemu/${vmid}/status/start`);
  return `/nodes/pve/qemu/${vmid}`;
}

async function withDelays(t, delays) {
  const before = (await sandbox.control('/timing')).delays;
  atEnd(t, () => sandbox.control('/timing', before));
  await sandbox.control('/timing', delays);
}

const eventsOf = async (id) =>
  (await sandbox.volumeEvents()).filter(({ vmid }) => vmid === id).map(({ event, volid }) => `${event} ${volid}`);
const pendingOf = async (vm) =>
  (await api('GET', `${vm}/pending`))
    .flatMap((row) => (row.pending !== undefined || row.delete ? [row.key] : []))
    .sort();

test('a create that times out on the storage lock leaves nothing, and can be repeated', async () => {
  const disks = { scsi0: 'vmstore:1', scsi1: 'local-lvm:1' };
  await sandbox.control('/proxmox/jam-lock', { lock: 'storage-local-lvm' });
  await assert.rejects(create(100, disks), /can't lock file '.*pve-storage-local-lvm' - got timeout/);
  assert.deepEqual(await eventsOf(100), [
    'allocated vmstore:100/vm-100-disk-0.raw',
    'freed vmstore:100/vm-100-disk-0.raw',
  ]);
  await create(100, disks);
});

test('a hanging shutdown holds the lock against writes and stops, until it is overruled', async (t) => {
  const vm = await create(110, {}, { running: true });
  await withDelays(t, { lockTimeout: 20, task: 0 });
  const shutdown = await begin('POST', `${vm}/status/shutdown`, { timeout: 100_000 });
  await assert.rejects(api('PUT', `${vm}/config`, { cores: 2 }), /lock-110.conf' - got timeout/);
  await assert.rejects(api('POST', `${vm}/status/stop`), /got timeout/);
  await api('POST', `${vm}/status/stop`, { 'overrule-shutdown': 1 });
  assert.equal(await sandbox.taskOutcome(shutdown), 'received interrupt');
});

test('a template is cloned by many at once, and cannot be written meanwhile', async (t) => {
  const template = await create(120, { scsi0: 'local-lvm:1' });
  await api('POST', `${template}/template`);
  await withDelays(t, { diskCopy: 600_000, lockTimeout: 20, task: 0 });
  const clones = await Promise.all([121, 122].map((newid) => begin('POST', `${template}/clone`, { newid, full: 1 })));
  await assert.rejects(api('PUT', `${template}/config`, { cores: 2 }), /got timeout/);
  for (const upid of clones) await api('DELETE', `/nodes/pve/tasks/${upid}`);
  for (const upid of clones) assert.equal(await sandbox.taskOutcome(upid), 'received interrupt');
  assert.equal(await api('GET', '/cluster/nextid', { vmid: 121 }), '121');
});

test('three silent agents block the daemon but not plain reads, and a write that got 596 still happens', async (t) => {
  const vm = await create(130, { agent: 1 }, { running: true });
  await withDelays(t, { agentPing: 4000, forwardTimeout: 50 });
  const pings = await Promise.all([1, 2, 3].map(() => sandbox.request('POST', `${vm}/agent/ping`)));
  assert.deepEqual(
    pings.map(({ status }) => status),
    [596, 596, 596],
  );
  assert.equal((await sandbox.request('PUT', `${vm}/config`, { name: 'late' })).status, 596);
  await eventually(async () => (await api('GET', `${vm}/config`)).name === 'late');
});

test('a running VM takes some changes, and the rest when it is stopped but not when it is reset', async () => {
  const vm = await create(140, { cpu: 'host', scsi0: 'local-lvm:1', net0: 'virtio,bridge=vmbr0' }, { running: true });
  await api('PUT', `${vm}/config`, {
    cpu: 'cputype=host',
    sata0: 'local-lvm:1',
    virtio1: 'local-lvm:1',
    net1: 'e1000,bridge=vmbr1',
  });
  await assert.rejects(api('PUT', `${vm}/config`, { net2: 'virtio,bridge=vmbr7' }), /hotplug problem - bridge 'vmbr7'/);
  assert.deepEqual(await pendingOf(vm), ['cpu', 'net2', 'sata0']);
  await api('PUT', `${vm}/config`, { revert: 'net2' });
  await api('POST', `${vm}/status/reset`);
  assert.deepEqual(await pendingOf(vm), ['cpu', 'sata0']);
  await api('POST', `${vm}/status/stop`);
  assert.deepEqual(await pendingOf(vm), []);
});

test("every disk that is allocated, detached or freed is on record, and another's is never freed", async () => {
  const vm = await create(150, { scsi0: 'local-lvm:1' });
  const claim = await api('POST', '/nodes/pve/storage/local-lvm/content', {
    vmid: 9999,
    filename: 'vm-9999-pvc',
    size: '1G',
  });
  await api('PUT', `${vm}/config`, { scsi1: claim, scsi2: claim });
  await assert.rejects(api('POST', `${vm}/move_disk`, { disk: 'scsi0', storage: 'local-lvm' }), /same storage/);
  await api('POST', `${vm}/move_disk`, { disk: 'scsi0', storage: 'vmstore' });
  await api('PUT', `${vm}/config`, { delete: 'scsi2', force: 1 });
  assert.equal((await api('GET', `${vm}/config`)).unused0, 'local-lvm:vm-150-disk-0');
  await api('DELETE', vm);
  assert.deepEqual(await eventsOf(150), [
    'allocated local-lvm:vm-150-disk-0',
    'allocated vmstore:150/vm-150-disk-0.raw',
    'detached local-lvm:vm-150-disk-0',
    'freed local-lvm:vm-150-disk-0',
    'freed vmstore:150/vm-150-disk-0.raw',
  ]);
  assert.deepEqual(await eventsOf(9999), [`allocated ${claim}`, `detached ${claim}`]);
});

test("a pool's grant reaches its members, but not the tags of a VM that is being made", async () => {
  await api('POST', '/pools', { poolid: 'team' });
  const { value } = await api('POST', '/access/users/root@pam/token/team');
  await api('PUT', '/access/acl', { path: '/pool/team', tokens: 'root@pam!team', roles: 'PVEVMAdmin' });
  const asTeam = (method, path, params) => api(method, path, params, { token: `root@pam!team=${value}` });
  await assert.rejects(asTeam('POST', '/nodes/pve/qemu', { vmid: 160, pool: 'team', tags: 'a' }), /403/);
  await asTeam('POST', '/nodes/pve/qemu', { vmid: 160, pool: 'team' });
  await asTeam('PUT', '/nodes/pve/qemu/160/config', { tags: 'a' });
  assert.deepEqual(
    (await asTeam('GET', '/nodes/pve/qemu')).map(({ vmid }) => vmid),
    [160],
  );
  await assert.rejects(api('PUT', '/pools', { poolid: 'team', vms: 160 }), /already a pool member/);
  await assert.rejects(api('DELETE', '/pools/team'), /not empty/);
  await api('PUT', '/access/acl', { path: '/vms/160', tokens: 'root@pam!team', roles: 'NoAccess' });
  assert.deepEqual(await asTeam('GET', '/nodes/pve/qemu'), []);
});

test('an expired ticket gets 401, and a form is cut at a raw semicolon or equals sign', async () => {
  const { username, password } = sandbox.info.proxmox;
  const { ticket, CSRFPreventionToken } = await api('POST', '/access/ticket', { username, password });
  const headers = { cookie: `PVEAuthCookie=${ticket}`, CSRFPreventionToken };
  const put = (body) => sandbox.send('PUT', '/nodes/pve/qemu/100/config', { headers, body });
  await put('description=a=b;name=cut');
  const { description, name } = await api('GET', '/nodes/pve/qemu/100/config');
  assert.deepEqual([description, name], ['a', 'cut']);
  await sandbox.control('/proxmox/expire-tickets', {});
  assert.equal((await put('cores=2')).status, 401);
});
