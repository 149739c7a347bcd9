// One cluster through every minor. The clients after 1.12 are stand-ins.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parseAllDocuments, stringify } from 'yaml';
import { thisFile } from '../../support/cleanup.ts';
import { expectExit, scratch } from '../../support/ichor.ts';
import { newerTalosctl } from '../../support/programs.ts';
import { buildSite, warningsOf } from '../../support/site.ts';

const small = () => ({ controlplane: { 'talos-01': { vmid: 100 } }, workers: { 'worker-01': { vmid: 400 } } });
const manifest = (name, value) => ({
  name,
  contents: stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { value } }),
});
const inline = (...inlineManifests) => [{ cluster: { inlineManifests } }];
const born = { talos_version: 'v1.11.6', kubernetes_version: 'v1.34.1', talos_timeout: 60 };
const site = await buildSite(thisFile, { ...small(), vars: { ...born, talos_patches: inline(manifest('a', '1')) } });
const objects = () => site.sandbox.control('/kubernetes/manifests');
const planned = (run) =>
  run.changes.filter(({ resource }) => resource === 'Kubernetes').map(({ field, risk }) => `${field} ${risk}`);

async function upgradeTo(version) {
  site.vars.talos_version = version;
  if (!version.startsWith('v1.12')) site.vars.talosctl_path = newerTalosctl(version);
  await site.forgetHistory();
  await site.converge('--allow', 'restart');
  assert.deepEqual(await site.happened('upgraded'), ['talos-01', 'worker-01']);
  assert.equal((await site.guest('worker-01')).version, version);
  await site.assertWhole();
  await site.assertUnchanged();
}

test('an unknown minor is refused by name, whatever the tags, before any download or write', async () => {
  for (const flags of [[], ['--tags', 'ensure-iso']]) {
    const mark = site.sandbox.mark();
    const run = expectExit(
      await site.run('-e', 'talos_version=v1.20.0', '-e', 'kubernetes_version=v1.40.0', ...flags),
      2,
    );
    assert.match(run.errors[0], /does not know Talos 1.20/);
    assert.deepEqual(site.sandbox.requests(mark), []);
  }
});

test('a release with a known fault is warned of', async () => {
  assert.match(warningsOf(await site.run('--check', '-e', 'talos_version=v1.12.4')), /unmounts user volumes/);
  assert.doesNotMatch(warningsOf(await site.run('--check', '-e', 'talos_version=v1.12.5')), /unmounts/);
});

test('1.11 is upgraded to 1.12', () => upgradeTo('v1.12.11'));

test('a changed manifest is owed until its object has been updated', async () => {
  site.vars.talos_patches = inline(manifest('a', '2'), manifest('b', '1'));
  assert.deepEqual(planned(await site.run('--check')), ['manifests restart']);
  await site.converge('--allow', 'restart', '--tags', 'apply-talos-config');
  assert.equal((await objects()).default_a__ConfigMap.data.value, '1');
  assert.deepEqual(planned(expectExit(await site.run(), 3)), ['manifests restart']);
  await site.converge('--allow', 'restart');
  assert.equal((await objects()).default_a__ConfigMap.data.value, '2');
});

test('1.12 is upgraded to 1.13, where the client then upgrades a worker too', async () => {
  await upgradeTo('v1.13.8');
  await upgradeTo('v1.13.9');
});

test('the plan lists the objects that would be deleted, and they stay without consent', async () => {
  site.vars.talos_patches = inline(manifest('a', '2'));
  assert.deepEqual(planned(await site.run('--check')), ['manifests restart', 'ConfigMap default/b destroy']);
  expectExit(await site.run('--allow', 'restart'), 3);
  assert.ok((await objects()).default_b__ConfigMap);
  assert.deepEqual(planned(await site.run('--check')), ['ConfigMap default/b destroy']);
  assert.deepEqual(planned(await site.run('--check', '-e', 'talos_keep_manifests=true')), []);
  await site.converge('--allow', 'destroy');
  assert.deepEqual(
    Object.keys(await objects()).filter((key) => key.startsWith('default')),
    ['default_a__ConfigMap'],
  );
});

test('1.13 is upgraded to 1.14', () => upgradeTo('v1.14.0'));

test('on 1.14 a config that needs a reboot gets one, also after a kill between the two steps', async () => {
  site.workers['worker-01'].talos_patches_own = [{ machine: { env: { ROLLED: 'yes' } } }];
  const { bootId } = await site.guest('worker-01');
  await site.killAt({ method: 'Reboot', when: 'before' }, '--allow', 'restart');
  assert.doesNotMatch(await site.configOf('worker-01'), /ROLLED/);
  await site.converge('--allow', 'restart');
  assert.match(await site.configOf('worker-01'), /ROLLED/);
  assert.notEqual((await site.guest('worker-01')).bootId, bootId);
  await site.assertWhole();
});

test('a config that was staged and is no longer wanted is taken back', async () => {
  const file = join(scratch({ c: (await site.configOf('worker-01')).replace('ROLLED', 'OTHER') }), 'c');
  await site.talosctl('worker-01', 'apply-config', '-f', file, '--mode=staged');
  assert.deepEqual(
    (await site.converge()).changes.map(({ field }) => field),
    ['config for the next boot'],
  );
  await site.assertUnchanged();
});

test("a node that has 1.14's documents is refused, and nothing is written", async () => {
  const [main, ...others] = parseAllDocuments(await site.configOf('worker-01')).map((one) => one.toJS());
  const kubelet = { apiVersion: 'v1alpha1', kind: 'KubeletConfig', image: main.machine.kubelet.image };
  const issuingCA = { cert: atob(main.cluster.ca.crt) };
  delete main.machine.kubelet.image;
  delete main.cluster.ca;
  const documents = [main, ...others, kubelet, { apiVersion: 'v1alpha1', kind: 'KubeAPIServerCAConfig', issuingCA }];
  const file = join(scratch({ c: documents.map((one) => stringify(one, { version: '1.1' })).join('---\n') }), 'c');
  await site.talosctl('worker-01', 'apply-config', '-f', file);
  const run = expectExit(await site.run('--allow', 'restart'), 2);
  assert.match(
    run.errors[0],
    /documents of Talos 1.14 that ichor does not manage: KubeletConfig, KubeAPIServerCAConfig/,
  );
  assert.deepEqual(run.writes, []);
});

for (const version of ['v1.13.9', 'v1.14.0']) {
  test(`a new cluster on ${version} has the contract 1.13, loses a worker, and is restored`, async (t) => {
    const etcdVolume = { apiVersion: 'v1alpha1', kind: 'VolumeConfig', name: 'ETCD' };
    const fresh = await buildSite(t, {
      ...small(),
      vars: { talos_version: version, talosctl_path: newerTalosctl(version) },
    });
    assert.match(readFileSync(join(fresh.secrets, 'talos-secrets.yaml'), 'utf8'), /^# config contract: v1.13\n/);
    delete fresh.workers['worker-01'];
    await fresh.converge('--allow', 'destroy=worker-01');
    await fresh.converge('--tags', 'etcd-snapshot', '-e', 'snapshot=saved.db');
    await fresh.kubernetes('PATCH', '/api/v1/nodes/talos-01', { metadata: { labels: { later: 'yes' } } });
    // talosctl 1.12 can make no config with etcd's own volume, so it is put there by hand, and left there.
    const file = join(scratch({ c: `${await fresh.configOf('talos-01')}---\n${stringify(etcdVolume)}` }), 'c');
    if (version === 'v1.14.0') await fresh.talosctl('talos-01', 'apply-config', '-f', file);
    const restore = ['run', 'restore.yaml', '-i', 'inventory/site', '-e', 'snapshot=saved.db', '--allow', 'destroy'];
    expectExit(await fresh.ichor([...restore, '--skip-tags', 'apply-talos-config']), 0);
    assert.equal((await fresh.kubernetes('GET', '/api/v1/nodes/talos-01')).metadata.labels.later, undefined);
    await fresh.assertWhole();
  });
}
