import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { atEnd, thisFile } from '../../support/cleanup.ts';
import { expectExit } from '../../support/ichor.ts';
import { buildSite } from '../../support/site.ts';

const BORN = { talos_version: 'v1.11.5', kubernetes_version: 'v1.33.0' };
const site = await buildSite(thisFile, { vars: BORN, workers: { 'a-worker': { vmid: 400 } } });
const { sandbox } = site;
const IN_ORDER = ['talos-01', 'talos-02', 'talos-03', 'a-worker'];
const happened = async (name) =>
  (await site.history()).events.filter(({ event }) => event === name).map(({ guest }) => guest);

test('a downgrade, a skipped minor and an unsupported pair are refused before anything starts', async () => {
  for (const [vars, reason] of [
    [{ talos_version: 'v1.11.3' }, /downgrade/],
    [{ talos_version: 'v1.13.0' }, /skip a minor/],
    [{ kubernetes_version: 'v1.32.0' }, /downgrade/],
    [{ kubernetes_version: 'v1.35.0' }, /v1.11.5 does not support Kubernetes v1.35.0/],
    [{ talos_version: 'v1.12.1', kubernetes_version: 'v1.35.0' }, /skip a minor/],
  ]) {
    const run = expectExit(await site.run('--allow', 'restart', '-e', JSON.stringify(vars)), 2);
    assert.match(run.errors[0], reason);
    assert.deepEqual(run.writes, []);
  }
});

test('without consent no version changes, not even on a node whose config is repaired', async () => {
  Object.assign(site.vars, { talos_version: 'v1.12.1', kubernetes_version: 'v1.34.1' });
  const run = expectExit(await site.run(), 3);
  assert.deepEqual(
    run.tasks.flatMap(({ status, id }) => (status === 'held' ? id : [])).sort(),
    [...IN_ORDER.map((host) => `Talos on ${host}`), 'Kubernetes'].sort(),
  );
  // The contract stays, so only the installer's tag differs.
  const edits = run.tasks.filter(({ module }) => module === 'apply-talos-config').flatMap(({ changes }) => changes);
  assert.deepEqual([...new Set(edits.map(({ field }) => field))], ['machine.install.image']);
  assert.match(await site.configOf('talos-01'), /kubelet:v1.33.0/);
});

test('a blocked eviction stops everything, and leaves the node as it was', async (t) => {
  await sandbox.control('/kubernetes/evictions', { blocked: true });
  atEnd(t, () => sandbox.control('/kubernetes/evictions', { blocked: false }));
  await site.forgetHistory();
  const run = expectExit(await site.run('--allow', 'restart', '-e', 'talos_drain_timeout=1'), 2);
  assert.match(run.errors.join(), /disruption budget/);
  assert.deepEqual(await happened('cordon'), ['talos-01']);
  assert.deepEqual(
    run.writes.filter(({ service }) => service === 'talos'),
    [],
  );
  await site.assertWhole();
});

test('a node that falls back to its old version stops the roll', async () => {
  await sandbox.control('/talos/fail-upgrade', { guest: 'talos-01' });
  const run = expectExit(await site.run('--allow', 'restart'), 2);
  assert.match(run.errors[0], /talos-01 came back with the Talos that it had/);
  assert.equal(run.writes.filter(({ service }) => service === 'talos').length, 1);
});

test("Talos rolls node by node through kills, with the user's wait between, and Kubernetes follows", async () => {
  await site.forgetHistory();
  const log = join(site.cwd, 'waits');
  site.vars.talos_between_nodes = { command: `test -s "$KUBECONFIG" && echo waited >> ${log}` };
  await site.killAt({ method: 'Upgrade', nth: 2, when: 'after' }, '--allow', 'restart');
  await site.killAt({ method: 'UpgradeKubernetes', when: 'after' }, '--allow', 'restart');
  const run = await site.converge('--allow', 'restart');
  assert.match(run.changes[0].note, /interrupted/);

  assert.deepEqual(await happened('upgraded'), IN_ORDER);
  assert.ok(readFileSync(log, 'utf8').trim().split('\n').length >= IN_ORDER.length);
  assert.match(await site.configOf('a-worker'), /kubelet:v1.34.1/);
  assert.match(await site.talosctl('a-worker', 'get', 'version'), /v1.12.1/);
  await site.assertUnharmed();
  await site.assertWhole();
  await site.assertUnchanged();
});

test("a new extension upgrades just its host, and a person's cordon stays", async () => {
  await site.forgetHistory();
  await site.kubernetes('PATCH', '/api/v1/nodes/a-worker', { spec: { unschedulable: true } });
  site.workers['a-worker'].talos_extensions_own = ['siderolabs/i915'];
  await site.converge('--allow', 'restart');
  assert.deepEqual(await happened('upgraded'), ['a-worker']);
  assert.match(await site.talosctl('a-worker', 'get', 'extensions'), /i915/);
  assert.equal((await site.nodes()).find(({ name }) => name === 'a-worker').cordoned, true);
});
