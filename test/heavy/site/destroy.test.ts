import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { expectExit } from '../../support/ichor.ts';
import { newSite, withStatus } from '../../support/site.ts';

const CONSENT = ['--allow', 'destroy'];
const vmNames = async ({ sandbox }) => (await sandbox.api('GET', '/nodes/pve/qemu')).map(({ name }) => name).sort();
const secretsIn = (folder) => readdirSync(folder).filter((name) => /^(talos|kube|proxmox)/.test(name));

test('with the stored token alone, destroy removes the cluster and says what is left', async (t) => {
  const site = await newSite(t, { controlplane: { 'talos-01': { vmid: 100 } } });
  const secrets = join(site.cwd, 'inventory/site/.ichor/homelab');
  const asAdmin = (command, ...flags) => site.withoutSandboxFlag({})(flags, {}, command);
  const asToken = (command, ...flags) =>
    site.withoutSandboxFlag({ proxmox_username: null, proxmox_password: null })(flags, {}, command);
  expectExit(await asAdmin('run'), 0);

  const run = expectExit(await asToken('destroy', ...CONSENT), 3);
  assert.deepEqual(withStatus(run, 'held'), ['talos-01 ensure-token', 'talos-01 ensure-role']);
  assert.match(run.tasks.find(({ status }) => status === 'held').reason, /admin login/);
  assert.match(run.recap.notes.join(), /Still there: token ichor@pve!homelab, user ichor@pve, role Ichor/);
  assert.deepEqual([await vmNames(site), secretsIn(secrets)], [[], ['proxmox-token.json']]);

  // The token still builds, and a destroy that leaves it out keeps its secret too.
  expectExit(await asToken('run', '--tags', 'ensure-vm,ensure-talos-secrets'), 0);
  expectExit(await asToken('destroy', '--skip-tags', 'access', ...CONSENT), 0);
  assert.deepEqual([await vmNames(site), secretsIn(secrets)], [[], ['proxmox-token.json']]);

  const last = expectExit(await asAdmin('destroy', ...CONSENT), 0);
  assert.match(last.changes.map(({ resource }) => resource).join(), /iso.*token.*user.*role/i);
  assert.deepEqual(secretsIn(secrets), []);
});

test('destroy takes a half-built, dead cluster, spares what is protected or not ours, and can be repeated', async (t) => {
  const site = await newSite(t);
  const { sandbox } = site;
  const destroy = (...flags) => site.ichor(['destroy', 'site.yaml', ...flags]);
  await sandbox.api('POST', '/nodes/pve/qemu', { vmid: 900, name: 'mail' });
  expectExit(await site.run('--limit', 'talos-01,talos-02'), 0);
  await sandbox.control('/guests/condition', { guest: 'talos-01', condition: 'hung' });
  assert.deepEqual(expectExit(await destroy('--check'), 0).writes, []);

  await sandbox.api('PUT', '/nodes/pve/qemu/200/config', { protection: 1 });
  const refused = await destroy(...CONSENT);
  assert.notEqual(refused.code, 0);
  assert.match(refused.output, /protect/);
  assert.ok((await vmNames(site)).includes('talos-02'));
  assert.ok(secretsIn(site.secrets).includes('talos-secrets.yaml'));

  await sandbox.api('PUT', '/nodes/pve/qemu/200/config', { protection: 0 });
  expectExit(await destroy(...CONSENT), 0);
  assert.deepEqual([await vmNames(site), secretsIn(site.secrets)], [['mail'], []]);
  assert.deepEqual(expectExit(await destroy(...CONSENT), 0).writes, []);
});
