import assert from 'node:assert/strict';
import { test } from 'node:test';
import { thisFile } from '../support/cleanup.ts';
import { startSandbox } from '../support/sandbox.ts';
import { listed } from './access/support.ts';
import { EXAMPLE, group, withExample } from './own-task.ts';

const sandbox = await startSandbox(thisFile);
const commentOf = async (name) =>
  (await sandbox.api('GET', '/access/groups')).find(({ groupid }) => groupid === name)?.comment;

test("the manual's task for a Proxmox resource has under 60 lines", () => {
  assert.match(EXAMPLE, /export default defineResource/);
  assert.ok(EXAMPLE.split('\n').length < 60);
});

test('a group is planned, made, left alone, mended, kept while it is used, and removed', async () => {
  const ops = group('ops', { comment: 'On call & more' });
  const lab = withExample(sandbox, 'life', [ops, { 'ensure-user': { name: 'ann@pve', groups: ['ops'] } }]);
  const planned = await lab.readOnly(0, ['--check']);
  assert.deepEqual(listed(planned.changes), ['create group ops', 'create user ann@pve']);
  assert.deepEqual((await lab.run(0)).changes, planned.changes);
  assert.equal(await commentOf('ops'), 'On call & more [ichor-life]');
  assert.deepEqual((await lab.readOnly(0)).changes, []);

  await sandbox.api('PUT', '/access/groups/ops', { comment: 'Edited [ichor-life]' });
  assert.deepEqual((await lab.readOnly(0, ['--check'])).changes, [
    { action: 'update', resource: 'group ops', field: 'comment', from: 'Edited', to: 'On call & more', risk: 'safe' },
  ]);
  await lab.run(0);
  assert.equal(await commentOf('ops'), 'On call & more [ichor-life]');

  const absent = { tasks: [group('ops', { state: 'absent' })] };
  const refused = await lab.readOnly(2, ['--allow', 'destroy'], absent);
  assert.match(refused.errors[0], /group ops is still used by user ann@pve/);
  const kept = await lab.destroy(0, { tasks: [ops] });
  assert.match(kept.output, /Keeping group ops, which is still used by user ann@pve/);

  await sandbox.api('DELETE', '/access/users/ann@pve');
  await lab.readOnly(3, [], absent);
  assert.deepEqual(listed((await lab.run(0, ['--allow', 'destroy'], absent)).changes), ['delete group ops']);
  assert.equal(await commentOf('ops'), undefined);
});

test("a stranger's group is adopted or removed only with all the consent, and another cluster's never", async () => {
  for (const groupid of ['old', 'stale']) await sandbox.api('POST', '/access/groups', { groupid, comment: 'By hand' });
  const lab = withExample(sandbox, 'mine', [group('old', { comment: 'Ours now' })]);
  await lab.readOnly(3);
  const adopted = await lab.run(0, ['--allow', 'adopt']);
  assert.deepEqual(listed(adopted.changes), ['update group old owner', 'update group old comment']);
  assert.equal(await commentOf('old'), 'Ours now [ichor-mine]');

  const both = ['--allow', 'adopt,destroy'];
  const tasks = [group('old'), group('old', { state: 'absent' })].map((task) => ({ ...task, ignore_errors: true }));
  const { errors } = await withExample(sandbox, 'theirs', tasks).readOnly(0, both);
  assert.equal(errors.length, 2);
  for (const error of errors) assert.match(error, /group old belongs to another cluster: it is marked ichor-mine/);

  const absent = { tasks: [group('stale', { state: 'absent' })] };
  await lab.readOnly(3, ['--allow', 'adopt'], absent);
  await lab.run(0, both, absent);
  assert.equal(await commentOf('stale'), undefined);
});

test("prune and destroy take only the cluster's own groups, and prune takes no pool", async () => {
  const others = { unmarked: 'By hand', foreign: '[ichor-else]' };
  for (const [groupid, comment] of Object.entries({ ...others, keep: '[ichor-tidy]', drop: '[ichor-tidy]' })) {
    await sandbox.api('POST', '/access/groups', { groupid, comment });
  }
  for (const poolid of ['named', 'unnamed']) await sandbox.api('POST', '/pools', { poolid, comment: '[ichor-tidy]' });
  const lab = withExample(sandbox, 'tidy', [group('keep'), { 'ensure-pool': { name: 'named' } }, { prune: {} }]);
  await lab.readOnly(3);
  assert.deepEqual(listed((await lab.run(0, ['--allow', 'destroy'])).changes), ['delete group drop']);

  const destroyed = await lab.destroy(0, { tasks: [group('keep'), group('unmarked'), group('foreign')] });
  assert.deepEqual(listed(destroyed.changes), ['delete group keep']);
  for (const name of ['keep', 'drop', 'unmarked', 'foreign']) assert.equal(await commentOf(name), others[name]);
});
