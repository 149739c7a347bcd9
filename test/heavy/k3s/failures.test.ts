// One build that meets each misfortune in turn, and is finished in the end.

import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { generatePrivateKey } from '../../../lib/clients/ssh/keys.ts';
import { Cluster, MASTER, newCluster, WORKER } from '../../k3s/cluster.ts';
import { thisFile } from '../../support/cleanup.ts';

const cluster = await newCluster(thisFile);
const { sandbox } = cluster;

test('an inventory that cannot work is refused before anything is made', async () => {
  const cases = [
    [{ agents: { [WORKER]: { ip: '192.0.2.20/25' } } }, /192.0.2.20\/2\d is also another host's address/],
    [{ agents: { [WORKER]: { ip_base: '192.0.2.30' } } }, /192.0.2.30\/32 has no network/],
    [{ servers: {} }, /"servers" needs a host/],
  ];
  for (const [inventory, reason] of cases) {
    const { errors, writes } = await Object.assign(new Cluster(sandbox), inventory).run(2);
    assert.match(errors.join(), reason);
    assert.deepEqual(writes, []);
  }
});

test('a damaged cloud image makes no template', async () => {
  await sandbox.control('/mirror/damage', { path: 'img$' });
  assert.match((await cluster.run(2)).errors.join(), /checksum mismatch/);
  assert.deepEqual(await sandbox.api('GET', '/nodes/pve/qemu'), []);
});

test('a damaged release reaches no host', async () => {
  await sandbox.control('/mirror/damage', { path: '/k3s$' });
  const { errors, writes } = await cluster.run(2);
  assert.equal(errors.filter((error) => /checksum mismatch/.test(error)).length, 2, errors.join());
  assert.deepEqual(
    writes.filter(({ service }) => service === 'ssh'),
    [],
  );
  await sandbox.control('/mirror/damage', {});
});

test('a server that never comes up is named, also by the agent that waits for it', async () => {
  await sandbox.control('/guests/condition', { guest: MASTER, condition: 'dead' });
  const { errors } = await cluster.run(2, '-e', 'k3s_timeout=1');
  await sandbox.control('/guests/condition', { guest: MASTER, condition: 'well' });
  const reason = /gave up waiting for SSH on kubernetes-master-0 .*192.0.2.20:22.*Look at its console/;
  assert.deepEqual(
    errors.map((error) => reason.test(error)),
    [true, true],
    errors.join(),
  );
});

test('an agent does not wait for a server that failed, or that is left out', async () => {
  assert.match((await cluster.run(2, '--limit', WORKER)).errors.join(), /no cluster for kubernetes-node-0 to join/);
  cluster.servers[MASTER] = { vm_os_disk: '10G' };
  const { errors } = await cluster.run(2);
  cluster.servers[MASTER] = {};
  assert.match(errors.join(), /is a server whose machine failed/);
});

test('a wrong SSH key is named', async () => {
  const file = join(cluster.secrets, 'ssh-key');
  const right = readFileSync(file);
  writeFileSync(file, await generatePrivateKey());
  const { errors } = await cluster.run(2, '--tags', 'ensure-k3s', '-e', 'k3s_timeout=2');
  writeFileSync(file, right);
  assert.match(errors.join(), /192.0.2.20:22 refused the login as ubuntu/);
});

test('the next run finishes the build, and waits until each Node is Ready', async () => {
  await sandbox.control('/timing', { nodeReady: 5000 });
  await cluster.run(0);
  await cluster.assertWhole();
  await sandbox.control('/timing', { nodeReady: 0 });
  assert.equal((await cluster.events('bootstrap')).length, 1);
});

/** Kills runs after ever later scripts on the server, until one comes to its end. */
async function killAtEachScript(target, flags) {
  for (let nth = 3, kills = 0; ; nth += 1, kills += 1) {
    const fault = await target.sandbox.fault({ service: 'ssh', path: MASTER, nth, when: 'after', action: 'hold' });
    const { child, done } = target.start(['run', 'k3s.yaml', '--tags', 'ensure-k3s', ...flags]);
    const ended = await Promise.race([
      fault.hit().then(
        () => undefined,
        () => undefined,
      ),
      done,
    ]);
    child.kill('SIGKILL');
    await done;
    await fault.remove();
    if (ended) return { ...ended, kills };
  }
}

test('an upgrade that is killed again and again is finished, and leaves no cordon or staged file', async () => {
  cluster.vars.k3s_version = 'v1.35.4+k3s1';
  const { code, errors, kills } = await killAtEachScript(cluster, ['--allow', 'restart']);
  assert.deepEqual([code, errors, kills > 3], [0, [], true]);
  assert.deepEqual(
    (await cluster.nodes()).map(({ version }) => version),
    ['v1.35.4+k3s1', 'v1.35.4+k3s1'],
  );
  assert.equal(
    await cluster.on(MASTER, 'ls -A /var/lib/rancher; ls -A /etc/rancher/k3s'),
    'k3s\nconfig.yaml\nk3s.yaml\n',
  );
  await cluster.assertWhole();
});

test('a build that is killed again and again starts one cluster', async (t) => {
  const fresh = await newCluster(t, { agents: 0 });
  await fresh.run(0, '--skip-tags', 'ensure-k3s');
  const { code, errors, kills } = await killAtEachScript(fresh, []);
  assert.deepEqual([code, errors, kills > 3], [0, [], true]);
  assert.equal((await fresh.events('bootstrap')).length, 1);
  await fresh.assertWhole();
  await fresh.assertUnchanged();
});
