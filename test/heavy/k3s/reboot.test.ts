// The reboot task on a cluster's nodes.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { buildCluster, MASTER, WORKER } from '../../k3s/cluster.ts';
import { thisFile } from '../../support/cleanup.ts';

const [SECOND, THIRD] = ['kubernetes-master-1', 'kubernetes-master-2'];
const cluster = await buildCluster(thisFile, { servers: 3 });
cluster.playbook = `
- import_playbook: ichor.k3s
- hosts: servers:agents
  become: true
  vars: { ansible_host: "{{ vm.address }}", ssh_machine_id: "{{ vm.uuid }}" }
  tasks: [{ reboot: { reboot_timeout: 60 } }]
`;

const steps = async () =>
  (await cluster.events('cordon', 'uncordon', 'reboot')).map(
    ({ event, guest, drained }) => `${event} ${guest}${drained ? ' drained' : ''}`,
  );

test('needs consent, and then takes one drained node down at a time', async () => {
  const { changes } = await cluster.run(0, '--check');
  assert.deepEqual(
    changes.map(({ risk }) => risk),
    Array(4).fill('restart'),
  );
  await cluster.run(3);
  assert.deepEqual(await steps(), []);

  const locked = cluster.sandbox.lockWrites().length;
  await cluster.run(0, '--allow', 'restart', '--tags', 'reboot');
  const inTurn = [MASTER, SECOND, THIRD, WORKER].flatMap((node) => [
    `cordon ${node}`,
    `reboot ${node} drained`,
    `uncordon ${node}`,
  ]);
  assert.deepEqual(await steps(), inTurn);
  assert.ok(cluster.sandbox.lockWrites().length > locked, 'the cluster was locked');
  await cluster.assertWhole();
});

test('is refused while etcd cannot spare the node', async () => {
  await cluster.on(THIRD, 'systemctl stop k3s');
  await steps();
  const { errors } = await cluster.run(
    2,
    '--allow',
    'restart',
    '--tags',
    'reboot',
    '--limit',
    MASTER,
    '-e',
    'k3s_timeout=5',
  );
  assert.match(errors.join(), /kubernetes-master-2/);
  assert.deepEqual(await steps(), []);
});
