// What real nodes do, and a friendlier simulation would not.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { atEnd, thisFile } from '../../support/cleanup.ts';
import { expectExit, writeFiles } from '../../support/ichor.ts';
import { newSite, warningsOf } from '../../support/site.ts';

const LABEL = 'node.kubernetes.io/exclude-from-external-load-balancers';
const site = await newSite(thisFile, { controlplane: { 'talos-01': { vmid: 100 } }, vars: { talos_timeout: 60 } });
const { sandbox } = site;
const labels = async () => (await site.kubernetes('GET', '/api/v1/nodes/talos-01')).metadata.labels;

test('a node whose clock is 3 s ahead is built, and with no workers it serves load balancers', async () => {
  await sandbox.control('/talos/clock-lead', { guest: 'talos-01', seconds: 3 });
  assert.equal(warningsOf(await site.converge()), '');
  await sandbox.control('/talos/clock-lead', { guest: 'talos-01', seconds: 0 });
  assert.ok(!(LABEL in (await labels())));
});

test('lasting skew is named', async (t) => {
  await sandbox.control('/talos/clock-lead', { guest: 'talos-01', seconds: 600 });
  atEnd(t, () => sandbox.control('/talos/clock-lead', { guest: 'talos-01', seconds: 0 }));
  assert.match(expectExit(await site.run('-e', 'talos_timeout=1'), 2).errors[0], /clock is at least [56]\d\d s ahead/);
});

test('a cluster that has the label keeps it, and gets a hint that works', async () => {
  await site.patchNode('talos-01', { machine: { nodeLabels: { [LABEL]: '' } } });
  const run = await site.converge();
  assert.deepEqual([run.changes, LABEL in (await labels())], [[], true]);
  site.controlplane['talos-01'].talos_patches_hint = [/the patch (.*)/.exec(warningsOf(run))[1]];
  assert.equal(warningsOf(await site.converge()), '');
  assert.ok(!(LABEL in (await labels())));
});

test('a single node comes back from a restart although a budget blocks its drain', async (t) => {
  await sandbox.control('/kubernetes/evictions', { blocked: true });
  atEnd(t, () => sandbox.control('/kubernetes/evictions', { blocked: false }));
  site.vars.vm_memory = '8G';
  await site.converge('--allow', 'restart');
  assert.ok((await site.happened('eviction-blocked')).length > 0);
  await site.assertWhole();
});

test('Secure Boot is turned on by a rebuild alone, and never off', async () => {
  site.workers['worker-01'] = { vmid: 400 };
  await site.converge();
  const refused = async (reason) => {
    const run = expectExit(await site.run('--allow', 'restart'), 2);
    assert.match(run.errors[0], reason);
    assert.deepEqual(run.writes, []);
  };
  site.workers['worker-01'].talos_image = { secureboot: true };
  await refused(/no installer can enrol the keys.*--replace worker-01/);
  await site.converge('--replace', 'worker-01', '--allow', 'destroy=worker-01');
  assert.equal((await site.guest('worker-01')).secureBoot, true);
  delete site.workers['worker-01'].talos_image;
  await refused(/runs under Secure Boot, and would not boot/);
  site.workers['worker-01'].talos_image = { secureboot: true };
});

test('a dead worker is removed and Kubernetes is upgraded in one run, or else neither', async () => {
  await sandbox.control('/guests/condition', { guest: 'worker-01', condition: 'dead' });
  delete site.workers['worker-01'];
  site.vars.kubernetes_version = 'v1.35.1';
  const held = expectExit(await site.run('--allow', 'restart'), 3);
  assert.deepEqual(
    held.writes.filter(({ method }) => method === 'UpgradeKubernetes'),
    [],
  );
  await site.converge('--allow', 'restart,destroy=worker-01');
  assert.deepEqual(
    (await site.nodes()).map(({ name, version }) => [name, version]),
    [['talos-01', 'v1.35.1']],
  );
  await site.assertUnchanged();
});

test('a build that was killed is finished although its worker answers only after the bootstrap', async (t) => {
  const vars = {
    cluster_vip: '198.18.0.10',
    talos_timeout: 10,
    talos_patches: [{ cluster: { discovery: { enabled: false } } }],
  };
  const other = await newSite(t, { controlplane: { 'talos-01': { vmid: 100 } }, workers: { w: { vmid: 400 } }, vars });
  await other.converge('--tags', 'access,ensure-iso,ensure-vm,apply-talos-config');
  await other.converge();
  await other.assertWhole();
});

/** A playbook of the user's own, for a machine that has booted the Factory's plain ISO. */
function own(name, params, vars) {
  const config = { role: 'controlplane', installer: 'ghcr.io/siderolabs/installer:v1.12.11', install_disk: '/dev/sda' };
  const tasks = [{ 'ensure-talos-secrets': {} }, { 'apply-talos-config': { ...config, name, ...params } }];
  const known = { ...site.vars, cluster_name: name, talos_control_planes: [vars.talos_address], ...vars };
  writeFiles(site.cwd, { 'own.yaml': [{ hosts: 'localhost', vars: known, tasks }] });
  return site.ichor(['run', 'own.yaml']);
}

test('the stock installer follows an ISO that has no extensions, up to 1.13', async () => {
  const vars = { talos_address: (await site.bootMetal('plain', '02:00:00:00:00:51')).address };
  const late = await own('plain', { installer: 'ghcr.io/siderolabs/installer:v1.14.0' }, vars);
  assert.match(late.output, /not published for Talos 1.14/);
  expectExit(await own('plain', {}, vars), 0);
  assert.equal((await site.guest('plain')).phase, 'up');
});

test('a node in maintenance behind NAT is configured, once its certificate will have that address', async () => {
  const { address } = await site.bootMetal('hidden', '02:00:00:00:00:52');
  await sandbox.control('/guests/forward', { address: '192.0.2.77', port: 50_000, targets: [address] });
  for (const talos_reads of ['grpc', 'talosctl']) {
    const run = await own('hidden', {}, { talos_address: '192.0.2.77', talos_reads });
    assert.match(run.errors[0], /add 192.0.2.77 to additional_sans/);
  }
  expectExit(await own('hidden', { additional_sans: ['192.0.2.77'] }, { talos_address: '192.0.2.77' }), 0);
  assert.equal((await site.guest('hidden')).phase, 'up');
});
