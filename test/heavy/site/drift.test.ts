import assert from 'node:assert/strict';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { thisFile } from '../../support/cleanup.ts';
import { expectExit } from '../../support/ichor.ts';
import { buildSite, withStatus } from '../../support/site.ts';

const site = await buildSite(thisFile);
const { sandbox } = site;
const fields = (run) => run.changes.map(({ resource, field }) => `${resource} ${field ?? ''}`.trim()).sort();

test('drift in the role, the VMs and a config shows in --check, and a run repairs just that', async () => {
  const privileges = Object.keys(await sandbox.api('GET', '/access/roles/Ichor'));
  await sandbox.api('PUT', '/access/roles/Ichor', {
    privs: privileges.filter((name) => name !== 'VM.PowerMgmt').join(),
  });
  await sandbox.api('PUT', '/nodes/pve/qemu/100/config', { onboot: 0 });
  const { net0 } = await sandbox.api('GET', '/nodes/pve/qemu/200/config');
  await sandbox.api('PUT', '/nodes/pve/qemu/200/config', { net0: net0.replace('vmbr0', 'vmbr1') });
  const registries = { config: { 'registry.example': { auth: { username: 'me', password: 'hunter2' } } } };
  await site.patchNode('talos-03', { machine: { nodeLabels: { edited: 'by-hand' }, registries } });

  const check = expectExit(await site.run('--check', '--diff', '--fail-on-drift'), 3);
  assert.deepEqual(check.writes, []);
  assert.match(
    fields(check).join('\n'),
    /talos-03 machine.nodeLabels.edited[\s\S]*role Ichor[\s\S]*talos-01 onboot\nvm talos-02 net0/,
  );
  assert.doesNotMatch(check.output, /hunter2/);

  assert.deepEqual(fields(await site.converge('--allow', 'restart')), fields(check));
  assert.doesNotMatch(await site.configOf('talos-03'), /by-hand/);
  await site.assertUnchanged();
});

test('a stopped VM defers its Talos tasks in --check, and a run starts it', async () => {
  await sandbox.api('POST', '/nodes/pve/qemu/200/status/stop');
  const check = expectExit(await site.run('--check'), 0);
  assert.deepEqual(fields(check), ['vm talos-02 state']);
  assert.ok(withStatus(check, 'deferred').includes('talos-02 apply-talos-config'));
  assert.deepEqual(fields(await site.converge()), fields(check));
  await site.assertWhole();
});

test('a deleted first control plane is rebuilt and rejoins, with no second bootstrap', async () => {
  await site.deleteVm(100);
  await site.forgetHistory();
  const check = expectExit(await site.run('--check'), 0);
  assert.deepEqual([...new Set(check.changes.map(({ resource }) => resource))], ['vm talos-01']);
  assert.ok(withStatus(check, 'deferred').includes('talos-01 apply-talos-config'));
  await site.converge();
  assert.deepEqual((await site.history()).bootstraps, []);
  await site.assertUnharmed();
  await site.assertWhole();
});

test('a change of identity is refused, and one of name or one that reboots is held', async () => {
  const run = async (patch, code) => {
    site.controlplane['talos-02'].talos_patches_own = [patch];
    const result = expectExit(await site.run('--tags', 'apply-talos-config', '--limit', 'talos-02'), code);
    assert.deepEqual(result.writes, []);
    return result;
  };
  const identity = await run({ cluster: { secret: Buffer.alloc(32, 7).toString('base64') } }, 2);
  assert.match(identity.errors[0], /would change cluster.secret/);
  await run({ apiVersion: 'v1alpha1', kind: 'HostnameConfig', hostname: 'other' }, 3);
  await run({ machine: { env: { GODEBUG: 'x=1' } } }, 3);

  await site.converge('--allow', 'restart');
  assert.match(await site.configOf('talos-02'), /GODEBUG/);
  await site.assertUnharmed();
  await site.assertWhole();
});

test('credentials that are missing, damaged or near their end are made again', async () => {
  const [kubeconfig, talosconfig] = ['kubeconfig', 'talosconfig'].map((file) => join(site.secrets, file));
  rmSync(kubeconfig);
  writeFileSync(talosconfig, 'not: [a talosconfig');
  assert.deepEqual(fields(await site.converge('--tags', 'ensure-kubeconfig')), ['kubeconfig', 'talosconfig']);

  // A clock that is 350 days ahead, for ichor alone.
  const ahead = join(site.cwd, 'ahead.cjs');
  writeFileSync(ahead, `Date.now = ((now) => () => now() + ${350 * 86_400_000})(Date.now);`);
  const args = ['run', 'site.yaml', '--tags', 'ensure-kubeconfig', '--check'];
  const later = expectExit(await site.ichor(args, { env: { NODE_OPTIONS: `--require ${ahead}` } }), 0);
  assert.deepEqual(fields(later), ['kubeconfig certificate', 'talosconfig certificate']);
});
