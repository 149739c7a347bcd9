// One server behind a load balancer, with a CNI that comes later, grows to three.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fieldsOf, hosts, MASTER, newCluster } from '../../k3s/cluster.ts';
import { thisFile } from '../../support/cleanup.ts';

const cluster = await newCluster(thisFile, { vars: { k3s_api_address: '192.0.2.10' } });
const { sandbox } = cluster;
const ownCni = { k3s_config: { 'flannel-backend': 'none' } };

test('a saved plan builds it, and nodes without a CNI are not waited for', async () => {
  cluster.servers[MASTER] = ownCni;
  await cluster.run(0, '--save-plan', 'plan.json');
  await cluster.run(0, '--plan', 'plan.json');
  assert.deepEqual(
    (await cluster.nodes()).map(({ ready }) => ready),
    [false, false],
  );
  await sandbox.control('/kubernetes/install-cni', {});
  await cluster.assertWhole();
});

test('the kubeconfig works through the load balancer', async () => {
  await sandbox.control('/guests/forward', { address: '192.0.2.10', port: 6443, targets: ['192.0.2.20'] });
  assert.match(readFileSync(join(cluster.secrets, 'kubeconfig'), 'utf8'), /server: https:\/\/192.0.2.10:6443/);
  assert.equal((await cluster.kubernetes('GET', '/api/v1/nodes')).items.length, 2);
});

test('two more servers change nothing on the nodes that are there', async () => {
  await cluster.events();
  cluster.servers = Object.fromEntries(Object.keys(hosts('master', 3)).map((name) => [name, ownCni]));
  const planned = fieldsOf(await cluster.run(0, '--check'));
  assert.deepEqual(
    planned.filter((field) => !/^vm kubernetes-master-[12]:/.test(field)),
    [],
  );
  await cluster.run(0);
  assert.deepEqual(await cluster.events('service-stop', 'bootstrap'), []);
  await cluster.assertWhole();
});

test('a server moves to another address by being replaced', async () => {
  cluster.servers[MASTER] = { ...ownCni, ip: '192.0.2.25/24' };
  await cluster.run(0, '--replace', MASTER, '--allow', `destroy=${MASTER}`);
  assert.deepEqual(await cluster.events('quorum-lost', 'bootstrap'), []);
  await cluster.assertWhole();
  await cluster.assertUnchanged();
});
