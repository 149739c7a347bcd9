import assert from 'node:assert/strict';
import { copyFileSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { thisFile } from '../../support/cleanup.ts';
import { expectExit } from '../../support/ichor.ts';
import { besidesLock, eventually } from '../../support/sandbox.ts';
import { newSite } from '../../support/site.ts';

const site = await newSite(thisFile);
const snapshot = join(site.cwd, 'backups/etcd.db');
const restoring = (file, ...flags) => [
  'run',
  'restore.yaml',
  '-i',
  'inventory/site',
  '-e',
  `snapshot=${file}`,
  ...flags,
];
const restore = (file, ...flags) => site.ichor(restoring(file, ...flags));
const label = (value) => site.kubernetes('PATCH', '/api/v1/nodes/talos-02', { metadata: { labels: { era: value } } });
const era = async () => (await site.kubernetes('GET', '/api/v1/nodes/talos-02')).metadata.labels.era;

test('a build that is killed around its Talos writes is finished, with the same secrets and one bootstrap', async () => {
  await site.killAt({ method: 'ApplyConfiguration', when: 'after' });
  const bundle = readFileSync(join(site.secrets, 'talos-secrets.yaml'), 'utf8');
  await site.sandbox.control('/timing', { etcdImagePull: 8000 });
  await site.killAt({ method: 'Bootstrap', when: 'after' });
  const { writes } = await site.converge();
  await site.sandbox.control('/timing', { etcdImagePull: 250 });
  assert.deepEqual(
    besidesLock(writes).map(({ service, method }) => `${service} ${method}`),
    Array(3).fill('kubernetes PATCH'),
    'more than the labels was left to do',
  );
  assert.equal(readFileSync(join(site.secrets, 'talos-secrets.yaml'), 'utf8'), bundle);
  await site.assertWhole();
});

test('a snapshot is private, is not taken in a dry run, and replaces no file', async () => {
  await label('saved');
  const flags = ['--tags', 'etcd-snapshot', '-e', `snapshot=${snapshot}`];
  await site.converge(...flags, '--check');
  await site.converge(...flags);
  assert.equal(statSync(snapshot).mode & 0o777, 0o600);
  assert.match(expectExit(await site.run(...flags), 2).errors[0], /exists/);
});

test('a restore over a running etcd needs a whole snapshot and consent, and happens once', async () => {
  await label('later');
  const cut = join(site.cwd, 'cut.db');
  writeFileSync(cut, readFileSync(snapshot).subarray(0, -100));
  const refused = expectExit(await restore(cut, '--replace', 'talos-03', '--allow', 'destroy,destroy=talos-03'), 2);
  assert.match(refused.errors[0], /not a whole etcd snapshot/);
  assert.deepEqual([refused.writes, expectExit(await restore(snapshot), 3).writes], [[], []]);

  expectExit(await restore(snapshot, '--allow', 'destroy'), 0);
  assert.equal(await era(), 'saved');
  assert.equal((await site.history()).split, false);
  await site.assertWhole();
  assert.deepEqual(expectExit(await restore(snapshot, '--allow', 'destroy'), 0).writes, []);
});

test('a control plane that joins the old etcd while the others are being wiped is wiped too', async () => {
  await label('later');
  await site.forgetHistory();
  const again = join(site.cwd, 'again.db');
  copyFileSync(snapshot, again);
  const slow = await Promise.all(['talos-01', 'talos-02'].map(async (name) => (await site.guest(name)).addresses[0]));
  const rule = { method: 'Reset', path: `^(${slow.join('|')})$`, times: 2 };
  const { fault, done } = await site.sandbox.holdAt(rule, () => site.start(restoring(again, '--allow', 'destroy')));
  await eventually(async () => (await site.history()).events.some(({ event }) => event === 'etcd-join'));
  await fault.remove({ proceed: true });

  expectExit(await done, 0);
  assert.equal(await era(), 'saved');
  assert.equal((await site.history()).split, false);
  await site.assertWhole();
});

test('a cluster whose machines were all lost is not silently started empty, and a restore brings it back', async () => {
  for (const vmid of [100, 200, 300]) await site.deleteVm(vmid);
  renameSync(site.secrets, `${site.secrets}.away`);
  const keyless = expectExit(await restore(snapshot), 2);
  rmSync(site.secrets, { recursive: true, force: true });
  renameSync(`${site.secrets}.away`, site.secrets);
  assert.match(keyless.errors[0], /without its cluster's secrets/);
  assert.deepEqual(keyless.writes, []);

  const run = expectExit(await site.run(), 2);
  assert.match(run.errors[0], /had an etcd[\s\S]*restore.yaml/);
  assert.ok(!run.writes.some(({ method }) => method === 'Bootstrap'));
  expectExit(await restore(snapshot), 0);
  assert.equal(await era(), 'saved');
  await site.assertWhole();
  await site.assertUnchanged();
});
