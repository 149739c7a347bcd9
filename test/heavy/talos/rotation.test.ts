import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { thisFile } from '../../support/cleanup.ts';
import { expectExit, scratch } from '../../support/ichor.ts';
import { talosctlPath } from '../../support/programs.ts';
import { buildSite, Site } from '../../support/site.ts';

const site = await buildSite(thisFile, {
  vars: { talos_timeout: 30 },
  controlplane: { 'talos-01': { vmid: 100 } },
  workers: { 'worker-01': { vmid: 400 } },
});
const bundle = join(site.secrets, 'talos-secrets.yaml');
const authorities = () => parse(readFileSync(bundle, 'utf8')).certs;

/** Whoever has a copy of the secrets as they are now. */
function leak() {
  const folder = scratch();
  cpSync(site.secrets, folder, { recursive: true });
  return Object.defineProperty(new Site(site.sandbox), 'secrets', { value: folder });
}

const [leaked, first] = [leak(), authorities()];

test('a generation that only some hosts have is refused, not passed over', async () => {
  site.workers['worker-01'].talos_ca_generation = 2;
  const run = await site.run('--allow', 'restart');
  delete site.workers['worker-01'].talos_ca_generation;
  assert.match(expectExit(run, 2).errors[0], /talos_ca_generation is \d for .*, and \d for/);
  assert.deepEqual(run.writes, []);
});

test('a rotation is planned, and held without consent', async () => {
  site.vars.talos_ca_generation = 2;
  const { changes, writes } = expectExit(await site.run(), 3);
  assert.deepEqual([changes.map(({ resource, from, to }) => [resource, from, to]), writes], [[['Talos CA', 1, 2]], []]);
});

test('it is refused while it would lock a node out', async () => {
  const { workers } = site;
  site.workers = {};
  const run = expectExit(await site.run('--allow', 'restart'), 2);
  site.workers = workers;
  assert.match(run.errors[0], /would lock out worker-01/);
  assert.deepEqual(run.writes, []);
});

test('killed in the middle it has stored the key, a new node can join, and the next run finishes it', async () => {
  // Each node has a trial and then the config for good, in each phase.
  await site.killAt({ method: 'ApplyConfiguration', nth: 6, when: 'after' }, '--allow', 'restart');
  const { next } = JSON.parse(readFileSync(join(site.secrets, 'talos-rotation.json'), 'utf8'));
  assert.ok((await site.configOf('talos-01')).includes(next.key));
  assert.match(await site.talosctl('worker-01', 'get', 'version'), /v1.12/);
  assert.deepEqual(
    (await site.run('--check')).changes.map(({ from }) => from),
    ['partly rotated'],
  );

  site.workers['worker-02'] = { vmid: 500 };
  await site.converge('--allow', 'restart');
  assert.deepEqual([authorities().os, authorities().k8s], [next, first.k8s]);
  assert.ok(!(await site.configOf('worker-01')).includes(next.key));
  await site.assertUnchanged();
});

test('the old talosconfig is revoked on every node, even by someone who trusts the new authority', async () => {
  const file = join(leaked.secrets, 'talosconfig');
  writeFileSync(file, readFileSync(file, 'utf8').replace(first.os.crt, authorities().os.crt));
  for (const name of ['talos-01', 'worker-01', 'worker-02']) {
    await assert.rejects(leaked.talosctl(name, 'get', 'version'));
    assert.match(await site.talosctl(name, 'get', 'version'), /v1.12/);
  }
});

test("Kubernetes's authority is rotated with no reboot, and the old kubeconfig is revoked", async () => {
  delete site.workers['worker-02'];
  await site.converge('--allow', 'destroy=worker-02');
  await site.forgetHistory();
  site.vars.kubernetes_ca_generation = 2;
  await site.converge('--allow', 'restart');
  const file = join(leaked.secrets, 'kubeconfig');
  writeFileSync(file, readFileSync(file, 'utf8').replace(first.k8s.crt, authorities().k8s.crt));
  await assert.rejects(leaked.kubernetes('GET', '/api/v1/nodes'), /Unauthorized/);
  assert.equal((await site.kubernetes('GET', '/api/v1/nodes')).items.length, 2);
  assert.deepEqual((await site.history()).outages, []);
  await site.assertWhole();
  await site.assertUnchanged();
});

test('after a rotation made elsewhere, the advice recovers the bundle', async () => {
  const file = join(
    scratch({ c: await site.talosctl('talos-01', 'get', 'mc', 'v1alpha1', '-o', 'jsonpath={.spec}') }),
    'c',
  );
  const comments = readFileSync(bundle, 'utf8')
    .match(/^#.*\n/gm)
    .join('');
  const now = authorities();
  for (const stale of ['k8s', 'os']) {
    const text = readFileSync(bundle, 'utf8');
    writeFileSync(bundle, text.replace(now[stale].crt, first[stale].crt).replace(now[stale].key, first[stale].key));
    const { errors, writes } = expectExit(await site.run('--allow', 'restart'), 2);
    assert.match(errors[0], /gen secrets --from-controlplane-config/);
    assert.doesNotMatch(errors.join(), /--replace/);
    assert.deepEqual(writes, []);
  }
  writeFileSync(
    bundle,
    comments + execFileSync(talosctlPath(), ['gen', 'secrets', '--from-controlplane-config', file, '-o', '-']),
  );
  await site.assertUnchanged();
});
