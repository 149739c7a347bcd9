import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { expectExit, scratch } from '../../support/ichor.ts';
import { talosctlPath } from '../../support/programs.ts';
import { buildSite, newSite, withStatus } from '../../support/site.ts';
import { asAdmin, ONE_NODE } from './support.ts';

const CILIUM = { name: 'cilium', namespace: 'kube-system', repo: 'https://helm.cilium.io', version: '1.18.4' };
const LONGHORN = {
  name: 'longhorn',
  namespace: 'longhorn-system',
  namespace_labels: { 'pod-security.kubernetes.io/enforce': 'privileged' },
  repo: 'https://charts.longhorn.io',
  version: '1.10.1',
  secret_values: { backup: 'hush-hush' },
};
const serversOf = ({ sandbox }) => join(sandbox.directory, 'kubernetes');

test('helm_releases go in before the wait for Ready, so Cilium can be the CNI', async (t) => {
  const talos_patches = [{ cluster: { network: { cni: { name: 'none' } } } }];
  const vars = { talos_patches, helm_releases: [CILIUM, LONGHORN] };
  const site = await newSite(t, { controlplane: ONE_NODE, workers: { 'worker-1': { vmid: 110 } }, vars });
  const dry = expectExit(await site.run('--check'), 0);
  assert.equal(withStatus(dry, 'deferred').filter((task) => task.endsWith('ensure-helm-release')).length, 2);

  assert.doesNotMatch((await site.converge('-vvv')).output, /hush/);
  await site.assertWhole();
  assert.match(await asAdmin(site, 'kubectl', 'get', 'ns', 'longhorn-system', '--show-labels'), /enforce=privileged/);
  await site.sandbox.stop('SIGKILL');
  await site.sandbox.start();
  await site.assertUnchanged();

  const destroyed = expectExit(await site.ichor(['destroy', 'site.yaml', '--allow', 'destroy']), 0);
  assert.deepEqual(
    destroyed.writes.filter(({ service }) => service === 'kubernetes'),
    [],
  );
  await site.sandbox.stop();
  assert.deepEqual(readdirSync(serversOf(site)), []);
});

test('a blocked eviction stops a removal, and then the real API sees the drain and the deletion of the Node', async (t) => {
  const site = await buildSite(t, {
    controlplane: ONE_NODE,
    workers: { 'worker-1': { vmid: 110 }, 'worker-2': { vmid: 111 } },
  });
  assert.equal(existsSync(serversOf(site)), false, 'a plain site.yaml started the real servers');
  const kubectl = (...args) => asAdmin(site, 'kubectl', ...args);
  await kubectl('get', '--raw', '/api/v1/namespaces');
  const pinned = JSON.stringify({ spec: { nodeName: 'worker-2' } });
  await kubectl('run', 'ledger', '--image=ledger:1', '--labels=app=ledger', `--overrides=${pinned}`);
  await kubectl('create', 'pdb', 'ledger', '--selector=app=ledger', '--min-available=1');
  await kubectl(
    'patch',
    'pdb',
    'ledger',
    '--subresource=status',
    '--type=merge',
    '-p',
    '{"status":{"observedGeneration":1}}',
  );
  const podsOnIt = () => kubectl('get', 'pods', '--field-selector=spec.nodeName=worker-2', '-o', 'name');

  delete site.workers['worker-2'];
  const blocked = expectExit(await site.run('--allow', 'destroy=worker-2', '-e', 'talos_drain_timeout=3'), 2);
  assert.match(blocked.errors[0], /eviction of default\/ledger is blocked by its disruption budget/);
  assert.match(await podsOnIt(), /pod\/ledger/);
  assert.ok(await site.guest('worker-2'));

  await kubectl('delete', 'pdb', 'ledger');
  await site.sandbox.control('/kubernetes/evictions', { blocked: true });
  const [name] = (await kubectl('get', 'pods', '-l', 'app=web', '-o', 'jsonpath={.items[*].metadata.name}')).split(' ');
  const eviction = scratch({ file: JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } }) });
  const path = `/api/v1/namespaces/default/pods/${name}/eviction`;
  await assert.rejects(kubectl('create', '--raw', path, '-f', join(eviction, 'file')), /disruption budget/);
  await site.sandbox.control('/kubernetes/evictions', { blocked: false });
  await site.converge('--allow', 'destroy=worker-2');
  assert.equal(await podsOnIt(), '');
  assert.equal(await kubectl('get', 'nodes', '-o', 'name'), 'node/talos-01\nnode/worker-1\n');
  await site.assertWhole();
  await site.assertUnharmed({ removed: [111] });
});

test('a sandbox without etcd and kube-apiserver says what it needs', async (t) => {
  talosctlPath();
  const { env } = process;
  process.env = { ...env, PATH: scratch(), ICHOR_CACHE_DIR: scratch() };
  const site = await newSite(t, { controlplane: ONE_NODE, vars: { helm_releases: [CILIUM] } }).finally(() => {
    process.env = env;
  });
  assert.match(expectExit(await site.run(), 2).errors[0], /needs etcd and kube-apiserver on PATH/);
});
