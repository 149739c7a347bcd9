// The maintenance procedure on three servers and an agent. Each test leaves the cluster whole for the next.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { buildCluster, MASTER, newCluster, WORKER } from '../../k3s/cluster.ts';
import { thisFile } from '../../support/cleanup.ts';
import { expectExit } from '../../support/ichor.ts';

const [SECOND, THIRD] = ['kubernetes-master-1', 'kubernetes-master-2'];
const cluster = await buildCluster(thisFile, { servers: 3 });
const { sandbox } = cluster;

const restartOf = (host) => ['--allow', 'restart', '--limit', host, '--tags', 'ensure-k3s'];
const CORDON = { service: 'kubernetes', method: 'PATCH', when: 'after' };
const steps = async () =>
  (await cluster.events('cordon', 'uncordon', 'service-stop')).map(({ event, guest }) => `${event} ${guest}`);

test('restarts that earlier runs left unfinished are finished before another node goes down', async () => {
  cluster.servers[SECOND] = { k3s_config: { debug: true } };
  await sandbox.killAt(CORDON, () => cluster.start(['run', 'k3s.yaml', ...restartOf(SECOND)]));
  // Spelt out, since this is what every release leaves on a node.
  const mark = { metadata: { annotations: { 'ichor/cordoned': 'restart' } }, spec: { unschedulable: true } };
  await cluster.kubernetes('PATCH', `/api/v1/nodes/${WORKER}`, mark);
  cluster.servers[SECOND] = {};
  await steps();

  cluster.servers[MASTER] = { k3s_config: { debug: true } };
  await cluster.run(0, ...restartOf(MASTER));
  const seen = await steps();
  assert.deepEqual(seen.slice(0, 2).sort(), [`uncordon ${SECOND}`, `uncordon ${WORKER}`]);
  assert.deepEqual(seen.slice(2), [`cordon ${MASTER}`, `service-stop ${MASTER}`, `uncordon ${MASTER}`]);
  await cluster.assertWhole();
});

test('a node is uncordoned through another server if the one that cordoned it goes before it has answered', async () => {
  const before = cluster.servers[MASTER];
  cluster.servers[MASTER] = { k3s_config: { disable: ['traefik'] } };
  const flags = [...restartOf(MASTER), '-e', 'k3s_timeout=5'];
  const { done, fault } = await sandbox.holdAt(CORDON, () => cluster.start(['run', 'k3s.yaml', ...flags]));
  await steps();
  await cluster.on(SECOND, 'systemctl stop k3s');
  await fault.remove();
  expectExit(await done, 2);
  assert.deepEqual(await steps(), [`service-stop ${SECOND}`, `uncordon ${MASTER}`]);

  cluster.servers[MASTER] = before;
  await cluster.run(0, '--tags', 'ensure-k3s');
  await cluster.assertWhole();
});

test('no agent goes down while a server is', async () => {
  await cluster.on(THIRD, 'systemctl stop k3s');
  await steps();
  cluster.agents[WORKER] = { k3s_config: { debug: true } };
  const { errors } = await cluster.run(2, ...restartOf(WORKER), '-e', 'k3s_timeout=5');
  assert.match(errors.join(), /kubernetes-master-2 must be Ready first/);
  assert.deepEqual(await steps(), []);

  cluster.agents[WORKER] = {};
  await cluster.run(0, '--tags', 'ensure-k3s');
  await cluster.assertWhole();
});

test('a second server is not replaced before the first is back in etcd', async () => {
  const both = `${SECOND},${THIRD}`;
  const { errors } = await cluster.run(2, '--replace', both, '--allow', `destroy=${both}`);
  assert.match(errors.join(), /kubernetes-master-2 stays, since kubernetes-master-1 is not in etcd yet/);
  await cluster.run(0);
  await cluster.assertWhole();
});

test('a server that lacks only the CNI keeps no node from restarting', async (t) => {
  const bare = await newCluster(t);
  bare.servers[MASTER] = { k3s_config: { 'flannel-backend': 'none' } };
  await bare.run(0);
  await bare.events();
  bare.servers[MASTER].k3s_config.debug = true;
  bare.agents[WORKER] = { k3s_config: { debug: true } };
  await bare.run(0, '--allow', 'restart');
  assert.deepEqual(
    (await bare.events('service-stop')).map(({ guest }) => guest),
    [MASTER, WORKER],
  );
});
