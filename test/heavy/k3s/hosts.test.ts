// k3s on three Proxmox nodes. Each test goes on from the one before.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { MASTER, newCluster, WORKER } from '../../k3s/cluster.ts';
import { thisFile } from '../../support/cleanup.ts';
import { layoutOf, NODES, switchOff, switchOn } from '../site/three-hosts.ts';

const vars = { proxmox_nodes: NODES, vm_firewall: true, vm_pool: 'k3s', node_topology_labels: true };
const cluster = await newCluster(thisFile, { sandbox: { nodes: 3 }, servers: 3, vars });
const nodeOf = (name) => cluster.kubernetes('GET', `/api/v1/nodes/${name}`);
const spread = {};

test('clones of one template are spread, labelled and let through their firewalls', async () => {
  await cluster.sandbox.api('PUT', '/cluster/firewall/options', { enable: 1 });
  cluster.agents[WORKER] = { node_taints: ['disk=ssd:NoSchedule'] };
  await cluster.run(0, '--check');
  await cluster.run(0);
  Object.assign(spread, await layoutOf(cluster));
  assert.deepEqual(
    Object.keys(cluster.servers).map((name) => spread[name]),
    NODES,
  );
  const { metadata, spec } = await nodeOf(WORKER);
  assert.deepEqual([metadata.labels['topology.kubernetes.io/zone'], spec.taints[0].key], [spread[WORKER], 'disk']);
  await cluster.assertWhole();
  await cluster.assertUnchanged();
});

test('the node with the template is emptied, may be off, and gets its machines back', async () => {
  await cluster.events();
  cluster.vars.proxmox_maintenance = ['pve'];
  await cluster.run(0);
  assert.ok(!Object.values(await layoutOf(cluster)).includes('pve'));
  await switchOff(cluster, 'pve');
  await cluster.run(0, '--check', '--fail-on-drift');
  await cluster.assertUnchanged();
  await switchOn(cluster, 'pve');
  cluster.vars.proxmox_maintenance = [];
  await cluster.run(0);
  assert.deepEqual(
    [await layoutOf(cluster), await cluster.events('shutdown', 'power-off', 'service-stop')],
    [spread, []],
  );
  await cluster.assertUnchanged();
});

test('a stopped agent ends well', async () => {
  cluster.agents[WORKER].vm_overrides = { state: 'stopped' };
  await cluster.run(0, '--allow', 'restart');
  await cluster.assertUnchanged();
  delete cluster.agents[WORKER].vm_overrides;
  await cluster.run(0);
  await cluster.assertWhole();
});

test('when that node is lost, its machines are rebuilt from a new template', async () => {
  await switchOff(cluster, 'pve');
  cluster.vars.proxmox_lost = ['pve'];
  const lost = Object.keys(spread).filter((name) => spread[name] === 'pve');
  assert.ok(lost.includes(MASTER));
  await cluster.events();
  await cluster.run(0, '--check');
  await cluster.run(0, '--allow', `destroy=${lost}`);
  assert.deepEqual(await cluster.events('quorum-lost', 'bootstrap'), []);
  await cluster.assertWhole();
  await cluster.assertUnchanged();
});
