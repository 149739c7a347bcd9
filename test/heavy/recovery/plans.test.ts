import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { thisFile } from '../../support/cleanup.ts';
import { expectExit } from '../../support/ichor.ts';
import { newSite, withStatus } from '../../support/site.ts';

const site = await newSite(thisFile, { workers: { 'worker-01': { vmid: 400 } } });
const { sandbox } = site;
const PASSWORD = 'a-password-of-the-registry';
const planText = () => readFileSync(join(site.cwd, 'plan.json'), 'utf8');
const save = async (...flags) => expectExit(await site.run('--save-plan', 'plan.json', ...flags), 0);

test('the plan of a new cluster names what it defers, and is enough to build it', async () => {
  const saving = await save();
  assert.deepEqual(saving.writes, []);
  assert.match(saving.stderr, /could not be planned.*\n {2}kubeconfig and talosconfig\n/);
  assert.ok(JSON.parse(planText()).deferred.some(({ module }) => module === 'ensure-kubeconfig'));
  await site.converge('--plan', 'plan.json');
  await site.assertWhole();

  const again = expectExit(await site.run('--plan', 'plan.json'), 1);
  assert.match(again.stderr, /no longer needed: create vm talos-01\n {2}no longer needed: create vm talos-02\n/);
});

test('a plan holds no secret, not even with the texts of the configs', async () => {
  const auth = { username: 'robot', password: PASSWORD };
  site.vars.talos_patches = [{ machine: { registries: { config: { 'registry.example.com': { auth } } } } }];
  site.controlplane['talos-02'].vm_memory = '8G';
  delete site.workers['worker-01'];
  const saving = await save('--diff');
  assert.doesNotMatch(saving.stderr, /could not be planned/);
  assert.match(planText(), /registry\.example\.com.*secretboxEncryptionSecret/s);

  const stored = readdirSync(site.secrets, { withFileTypes: true }).filter((entry) => entry.isFile());
  const texts = stored.map(({ name }) => readFileSync(join(site.secrets, name), 'utf8')).join('\n');
  const secrets = [...texts.matchAll(/(?:key|key-data|secret|token)"?: "?([^\s",]{16,})/g)].map(([, value]) => value);
  assert.ok(secrets.length >= 10);
  const all = [...secrets, PASSWORD, sandbox.info.proxmox.password];
  assert.equal(all.filter((secret) => planText().includes(secret)).length, 0);
});

test('a plan is refused before any write once the inventory or a machine has moved', async () => {
  const edited = expectExit(await site.run('--plan', 'plan.json', '-e', 'vm_data_disk=80G'), 1);
  assert.match(edited.stderr, /not in the plan: update vm talos-01 scsi1.size: "64G" -> "80G"/);
  await sandbox.api('PUT', '/nodes/pve/qemu/300/config', { onboot: 0 });
  const drifted = expectExit(await site.run('--plan', 'plan.json'), 1);
  assert.match(drifted.stderr, /not in the plan: update vm talos-03 onboot/);
  assert.deepEqual([edited.writes, drifted.writes], [[], []]);
  await sandbox.api('PUT', '/nodes/pve/qemu/300/config', { onboot: 1 });
});

test('a plan is consent for its restart and its removal, and what comes up meanwhile is held', async () => {
  await site.forgetHistory();
  const { done, fault } = await sandbox.holdAt({ write: true }, () =>
    site.start(['run', 'site.yaml', '--plan', 'plan.json', '--allow', 'restart']),
  );
  await site.patchNode('talos-03', { machine: { nodeLabels: { by: 'hand' } } });
  await fault.remove({ proceed: true });
  const run = expectExit(await done, 3);

  assert.deepEqual(withStatus(run, 'held'), ['talos-03 apply-talos-config']);
  assert.match(await site.configOf('talos-03'), /by: hand/);
  assert.ok((await site.configOf('talos-01')).includes(PASSWORD));
  const { memory } = await sandbox.api('GET', '/nodes/pve/qemu/200/config', { current: 1 });
  assert.equal(Number(memory), 8192);
  await site.assertUnharmed({ removed: [400] });
  await site.assertWhole();
});
