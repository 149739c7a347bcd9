import assert from 'node:assert/strict';
import { test } from 'node:test';
import { expectExit } from '../../support/ichor.ts';
import { newSite, withStatus } from '../../support/site.ts';

const alone = { 'talos-01': { vmid: 100 } };
const GUIDE =
  'Datastore.AllocateSpace Datastore.AllocateTemplate Datastore.Audit Pool.Allocate Pool.Audit Sys.Audit Sys.Console ' +
  'Sys.Modify VM.Allocate VM.Audit VM.Clone VM.Config.CDROM VM.Config.Cloudinit VM.Config.CPU VM.Config.Disk ' +
  'VM.Config.HWType VM.Config.Memory VM.Config.Network VM.Config.Options VM.GuestAgent.Audit ' +
  'VM.GuestAgent.Unrestricted VM.Migrate VM.PowerMgmt SDN.Use';

test('each task works alone with --tags, on Proxmox VE 8, and a single control plane can be restarted', async (t) => {
  const site = await newSite(t, { sandbox: { pve: 8 }, controlplane: structuredClone(alone) });
  for (const tag of ['ensure-role', 'ensure-token', 'ensure-iso', 'ensure-vm', 'apply-talos-config', 'bootstrap']) {
    assert.ok(withStatus(await site.converge('--tags', tag), 'changed').includes(`talos-01 ${tag}`), tag);
    if (tag !== 'apply-talos-config') continue;
    // Before the bootstrap there is nothing for the guard to wait for.
    site.vars.vm_cores = 3;
    await site.converge('--tags', 'ensure-vm', '--allow', 'restart');
  }
  assert.deepEqual(withStatus(await site.converge(), 'changed'), [
    'talos-01 ensure-kubeconfig',
    'talos-01 ensure-node-labels',
  ]);

  site.vars.vm_cores = 4;
  await site.converge('--allow', 'restart');
  await site.assertWhole();
  const last = expectExit(await site.run('--replace', 'talos-01', '--allow', 'destroy=talos-01'), 2);
  assert.match(last.errors[0], /last member of etcd/);
  assert.deepEqual(last.writes, []);
});

test('each host works alone with --limit, and etcd starts only once all of them have answered', async (t) => {
  const site = await newSite(t);
  for (const host of ['talos-02', 'talos-03']) {
    const run = expectExit(await site.run('--limit', host), 0);
    assert.ok(withStatus(run, 'changed').includes(`${host} apply-talos-config`));
    assert.ok(withStatus(run, 'deferred').includes(`${host} bootstrap`));
  }
  assert.deepEqual((await site.history()).bootstraps, []);
  await site.converge('--limit', 'talos-01');
  assert.deepEqual(withStatus(await site.converge('--limit', 'talos-03'), 'changed'), ['talos-03 ensure-node-labels']);
  assert.equal((await site.history()).bootstraps.length, 1);
  await site.assertWhole();
});

test('a token that already exists builds the cluster with --skip-tags access, and the error says so', async (t) => {
  const site = await newSite(t, { controlplane: alone });
  const { sandbox } = site;
  await sandbox.api('POST', '/access/roles', { roleid: 'Terraform', privs: GUIDE.replaceAll(' ', ',') });
  await sandbox.api('POST', '/access/users', { userid: 'terraform@pve' });
  await sandbox.api('PUT', '/access/acl', { path: '/', users: 'terraform@pve', roles: 'Terraform' });
  const { value } = await sandbox.api('POST', '/access/users/terraform@pve/token/mine', { privsep: 0 });
  const env = {
    PM_API_URL: `${sandbox.info.proxmox.url}/api2/json`,
    PM_API_TOKEN_ID: 'terraform@pve!mine',
    PM_API_TOKEN_SECRET: value,
  };
  const direct = site.withoutSandboxFlag({ proxmox_url: null, proxmox_username: null, proxmox_password: null });

  assert.match(expectExit(await direct([], env), 2).errors[0], /--skip-tags access/);
  const setPrivileges = (list) => sandbox.api('PUT', '/access/roles/Terraform', { privs: list.replaceAll(' ', ',') });
  await setPrivileges(GUIDE.replace(' VM.Config.Disk', ''));
  const { errors } = expectExit(await direct(['--skip-tags', 'access'], env), 2);
  assert.match(errors.join(), /VM.Config.Disk/);
  assert.deepEqual([errors.length, await sandbox.api('GET', '/nodes/pve/qemu')], [1, []]);

  await setPrivileges(GUIDE);
  expectExit(await direct(['--skip-tags', 'access'], env), 0);
  await site.assertWhole();
});

test('each mistake in the set-up gives one clear error, before any VM is made', async (t) => {
  const site = await newSite(t);
  const failure = (run) => {
    assert.equal(new Set(expectExit(run, 2).errors).size, 1, run.errors.join('\n'));
    return run.errors[0];
  };
  assert.match(failure(await site.withoutSandboxFlag({ proxmox_password: 'wrong-password' })([])), /password/);
  const untrusting = site.withoutSandboxFlag({ proxmox_fingerprint: null, proxmox_ca_file: null });
  assert.match(failure(await untrusting([])), /proxmox_fingerprint/);

  site.vars.vm_storage = 'local-lvn';
  assert.match(failure(await site.run()), /local-lvn[\s\S]*local-lvm/);
  site.vars.vm_storage = 'local-lvm';
  await site.sandbox.api('POST', '/nodes/pve/qemu', { vmid: 200, name: 'mail' });
  assert.match(failure(await site.run()), /200.*mail/);
  const guests = await site.sandbox.api('GET', '/nodes/pve/qemu');
  assert.deepEqual(
    guests.map(({ name }) => name),
    ['mail'],
  );
});

test('an inventory that could only give a broken cluster is refused before anything is made', async (t) => {
  const site = await newSite(t);
  const ip = '192.0.2.11/24';
  const cases = [
    [{ controlplane: { one: { ip }, two: { ip: '192.0.2.11/25' } } }, /192.0.2.11.* is also the address/],
    [{ controlplane: { one: { ip, cluster_vip: '192.0.2.11' } } }, /cluster_vip/],
    [{ controlplane: { one: {} }, workers: { one: {} } }, /both in controlplane and in workers/],
    [{ controlplane: {}, workers: { one: {} } }, /controlplane has no host/],
    [{ controlplane: { one: { vm_memory: 16 } } }, /vm_memory is in MiB/],
  ];
  for (const [inventory, reason] of cases) {
    Object.assign(site, { workers: {} }, inventory);
    const run = expectExit(await site.run('--limit', 'one', '--skip-tags', 'prune'), 2);
    assert.match(run.errors[0], reason);
    assert.deepEqual(run.writes, []);
  }

  site.controlplane = { one: { vm_os_disk: '8G' } };
  const small = expectExit(await site.run(), 2);
  assert.match(small.errors[0], /at least 10 GiB/);
  assert.ok(!small.writes.some(({ service }) => service === 'talos'));
});

test('an agent that never answers is named, and the VM stays', async (t) => {
  const vars = { talos_extensions: [], vm_overrides: { address_timeout: 2 } };
  const site = await newSite(t, { controlplane: alone, vars });
  const { errors } = expectExit(await site.run(), 2);
  assert.equal(errors.length, 1);
  assert.match(errors[0], /qemu-guest-agent/);
  assert.ok(await site.guest('talos-01'));
});
