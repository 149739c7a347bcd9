import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { expectExit, ichor, ROOT } from '../../support/ichor.ts';
import { buildSite, newSite, warningsOf } from '../../support/site.ts';
import { assertGreen, layoutOf, NODES, newOnThree, RANGE, summaryOf, vmOf, vmsOf } from './three-hosts.ts';

const GIB = 2 ** 30;

const addressesOf = async (site) =>
  Object.fromEntries((await vmsOf(site)).map(({ config }) => [config.name, /ip=([\d.]+)/.exec(config.ipconfig0)[1]]));
const plannedNodes = ({ changes }) =>
  Object.fromEntries(
    changes.filter(({ field }) => field === 'node').map(({ resource, to }) => [resource.slice(3), to]),
  );
const nodeOf = (site, name) => site.kubernetes('GET', `/api/v1/nodes/${name}`);

test('VMs are spread and addressed as the dry run says, and no host moves for another', async (t) => {
  const workers = { 'w-[1:3]': {}, fixed: { ip: '192.0.2.32/24', proxmox_node: 'pve3' } };
  const site = await newOnThree(t, { workers, vars: { ...RANGE, cluster_vip: '192.0.2.33', vm_memory: '2G' } });
  const check = expectExit(await site.run('--check'), 0);
  assert.doesNotMatch(warningsOf(check), /quorum/);
  await site.converge();
  const layout = {
    'cp-1': 'pve',
    'cp-2': 'pve2',
    'cp-3': 'pve3',
    'w-1': 'pve',
    'w-2': 'pve2',
    'w-3': 'pve',
    fixed: 'pve3',
  };
  assert.deepEqual(plannedNodes(check), await layoutOf(site));
  const built = await layoutOf(site);
  assert.equal(new Set(['cp-1', 'cp-2', 'cp-3'].map((name) => built[name])).size, 3);
  assert.deepEqual(Object.values(built).sort(), Object.values(layout).sort());
  const before = await addressesOf(site);
  assert.deepEqual(
    Object.values(before).sort(),
    [31, 32, 34, 35, 36, 37, 38].map((last) => `192.0.2.${last}`),
  );
  assert.ok(
    (await vmsOf(site)).every(({ config }) => config.ide2.startsWith('none')),
    'an ISO stayed in its drive',
  );
  const { labels } = (await nodeOf(site, 'cp-2')).metadata;
  assert.deepEqual(
    [labels['topology.kubernetes.io/zone'], labels['topology.kubernetes.io/region']],
    [built['cp-2'], 'sandbox'],
  );
  await assertGreen(site);

  // One that leaves keeps its address until it is gone, and one that is listed first takes nobody's.
  site.workers = { 'a-0': {}, 'w-[2:3]': {}, fixed: workers.fixed };
  await site.converge('--allow', 'destroy=w-1');
  const { 'w-1': freed, ...kept } = before;
  assert.deepEqual(await addressesOf(site), { ...kept, 'a-0': '192.0.2.39' });
  site.workers['b-0'] = {};
  await site.converge('--limit', 'b-0');
  assert.equal((await addressesOf(site))['b-0'], freed);
  const now = await layoutOf(site);
  for (const name of Object.keys(kept)) assert.equal(now[name], built[name]);
  await assertGreen(site);
});

test('a node without room is passed over, and what fits nowhere is refused before any write', async (t) => {
  const site = await newOnThree(t);
  await site.sandbox.control('/proxmox/node', { name: 'pve', memoryBytes: 8 * GIB });
  const crowded = expectExit(await site.run('--check'), 0);
  assert.deepEqual(plannedNodes(crowded), { 'cp-1': 'pve2', 'cp-2': 'pve3', 'cp-3': 'pve2' });
  assert.match(warningsOf(crowded), /etcd would lose its quorum with the Proxmox node pve2 \(cp-1, cp-3\)/);
  const doctor = await ichor(['doctor', 'site.yaml', '--sandbox', '--sandbox-dir', site.sandbox.directory], {
    cwd: site.cwd,
  });
  assert.match(doctor.output, /etcd would lose its quorum with the Proxmox node pve2/);
  assert.equal(doctor.code, 0, doctor.output);

  await site.sandbox.api('PUT', '/storage/local-lvm', { nodes: 'pve,pve2' });
  assert.deepEqual(new Set(Object.values(plannedNodes(await site.run('--check')))), new Set(['pve2']));

  const refusals = [
    [{ vm_memory: '300G' }, /no node can take cp-1: .*of memory free/],
    [{ proxmox_nodes: ['pve', 'pve22'] }, /has no node pve22.*did you mean.*pve2/s],
    [{ proxmox_maintenance: ['pve22'] }, /has no node pve22/],
    [{ proxmox_lost: ['pve2'] }, /pve2 is in proxmox_lost, but it is online/],
    [{ ...RANGE, ip_range: '192.0.2.31-192.0.2.32/24' }, /no free address for cp-3/],
    [{ ...RANGE, ip_range: '192.0.2.59-192.0.2.31/24' }, /ends before it begins/],
    [{ ip_range: RANGE.ip_range }, /has no gateway/],
  ];
  const { vars } = site;
  for (const [wrong, message] of refusals) {
    site.vars = { ...vars, ...wrong };
    const run = await site.run();
    assert.match(run.output, message);
    assert.deepEqual([run.code === 0, run.writes], [false, []]);
  }
});

test('control planes that are pinned to one of several nodes are warned of, and a single node is not', async (t) => {
  const [several, single] = [await newSite(t, { sandbox: { nodes: 2 } }), await newSite(t)];
  assert.match(
    warningsOf(await several.run('--check')),
    /lose its quorum with the Proxmox node pve \(talos-01, talos-02, talos-03\)/,
  );
  assert.doesNotMatch(warningsOf(await single.run('--check')), /quorum/);
});

test('labels, taints and data disks need no patch, and a cluster gets none that it did not ask for', async (t) => {
  const site = await buildSite(t, {
    controlplane: { cp: {} },
    workers: { w: {} },
    vars: { node_topology_labels: undefined },
  });
  assert.ok(!('topology.kubernetes.io/zone' in (await nodeOf(site, 'w')).metadata.labels));
  await site.kubernetes('PATCH', '/api/v1/nodes/w', { metadata: { labels: { theirs: 'yes' } } });

  const disks = [
    { size: '10G', mount: '/var/mnt/fast' },
    { size: '20G', storage: 'vmstore', slot: 'scsi5' },
  ];
  site.workers.w = {
    node_labels: { 'node-role.kubernetes.io/storage': '', tier: 1 },
    node_taints: ['disk=ssd:NoSchedule'],
    vm_data_disks: disks,
  };
  await site.converge();
  const { config } = await vmOf(site, 'w');
  assert.match(`${config.scsi2} ${config.scsi5}`, /^local-lvm:.*size=10G vmstore:.*size=20G$/);
  assert.match(await site.configOf('w'), /name: fast.*drive-scsi2/s);
  const labelled = await nodeOf(site, 'w');
  assert.deepEqual(
    [labelled.metadata.labels.tier, labelled.spec.taints],
    ['1', [{ key: 'disk', value: 'ssd', effect: 'NoSchedule' }]],
  );
  await assertGreen(site);

  await site.kubernetes('PATCH', '/api/v1/nodes/w', { metadata: { labels: { tier: '2' } } });
  assert.deepEqual(summaryOf(await site.converge()), ['Node w labels.tier safe']);

  site.workers.w = { node_labels: {}, node_taints: ['gone=soon:NoExecute'], vm_data_disks: disks };
  assert.ok(summaryOf(expectExit(await site.run(), 3)).includes('Node w taints.gone:NoExecute restart held'));
  site.workers.w.node_taints = [];
  await site.converge();
  const { metadata, spec } = await nodeOf(site, 'w');
  assert.deepEqual([metadata.labels.tier, metadata.labels.theirs, spec.taints ?? []], [undefined, 'yes', []]);
  await assertGreen(site);

  site.workers.w.vm_data_disks = [{ size: '10G' }, { size: '10G', slot: 'scsi2' }];
  assert.match((await site.run('--check')).output, /needs a slot of its own/);
});

test('the run that fetches an ISO removes the one before it', async (t) => {
  const site = await buildSite(t, { controlplane: { cp: {} }, vars: { iso_remove_old: true } });
  const isos = async () => (await site.sandbox.control('/proxmox/volumes')).filter(({ content }) => content === 'iso');
  const [{ volid: old }] = await isos();
  site.vars.talos_extensions_more = ['siderolabs/intel-ucode'];
  const check = expectExit(await site.run('--check'), 0);
  assert.ok(summaryOf(check).includes(`iso ${old} on pve safe`));
  await site.converge('--allow', 'restart');
  assert.deepEqual(
    (await isos()).map(({ volid }) => volid === old),
    [false],
  );
  await assertGreen(site);
});

test('a copy of the playbook from before placement refuses what it would ignore', async (t) => {
  const site = await buildSite(t, { sandbox: { nodes: 3 }, controlplane: { cp: {} } });
  Object.assign(site, { workers: { w: {} }, vars: { ...site.vars, proxmox_nodes: NODES } });
  const older = readFileSync(`${ROOT}/playbooks/site.yaml`, 'utf8')
    .replace(/.*ichor\.(proxmox_\w+|talos_isos).*\n/g, '')
    .replace(/node: "{{ ichor_files_node }}"/, 'node: pve');
  writeFileSync(`${site.cwd}/playbooks/site.yaml`, older);
  const run = await site.run();
  assert.match(run.output, /this copy of the playbook is from before placement/);
  assert.deepEqual(run.writes, []);
});
