import assert from 'node:assert/strict';
import { test } from 'node:test';
import { thisFile } from '../../support/cleanup.ts';
import { startSandbox } from '../../support/sandbox.ts';
import { GUIDE_PRIVILEGES, listed, project } from './support.ts';

const sandbox = await startSandbox(thisFile);
const privilegesOf = async (name, on = sandbox) => Object.keys(await on.api('GET', `/access/roles/${name}`)).sort();

test("the guide's misspelt list is refused with the right name, and works once corrected", async () => {
  const role = (privileges) => [{ 'ensure-role': { name: 'Guide', privileges } }];
  const lab = project(sandbox, 'lab', role(GUIDE_PRIVILEGES));
  const refused = await lab.readOnly(2, [], { tasks: role(GUIDE_PRIVILEGES.replace('Unrestricted', 'Unrestricte')) });
  assert.match(refused.tasks[0].error, /did you mean VM\.GuestAgent\.Unrestricted/);
  await lab.run(0);
  assert.deepEqual(await privilegesOf('Guide'), GUIDE_PRIVILEGES.split(' ').sort());
});

test('one role fits versions 8 and 9', async (t) => {
  const role = { name: 'Both', privileges: 'VM.Audit', privileges_if_known: ['VM.Monitor', 'VM.GuestAgent.Audit'] };
  const old = await startSandbox(t, { pve: 8 });
  for (const on of [sandbox, old]) await project(on, 'lab', [{ 'ensure-role': role }]).run(0);
  assert.deepEqual(await privilegesOf('Both'), ['VM.Audit', 'VM.GuestAgent.Audit']);
  assert.deepEqual(await privilegesOf('Both', old), ['VM.Audit', 'VM.Monitor']);
});

test('role, user, pool and grant are planned, made, left alone, repaired and removed', async () => {
  await sandbox.api('POST', '/access/groups', { groupid: 'ops' });
  const user = { name: 'ann@pve', comment: ' café; 100% = a&b ', groups: 'ops', expire: '2099-01-01' };
  const lab = project(sandbox, 'lab', [
    { 'ensure-role': { name: 'Viewer', privileges: 'VM.Audit, Sys.Audit' } },
    { 'ensure-user': { ...user, password: 'long-enough-1' } },
    { 'ensure-pool': { name: 'lab', comment: 'The lab' } },
    { 'ensure-pool': { name: 'lab/inner' } },
    { 'ensure-acl': { path: 'pool//lab/', role: 'Viewer', user: 'ann@pve', propagate: false } },
  ]);
  const grant = 'grant of Viewer on /pool/lab to user ann@pve';
  const things = ['role Viewer', 'user ann@pve', 'pool lab', 'pool lab/inner', grant];
  const planned = await lab.readOnly(0, ['--check']);
  assert.deepEqual(
    listed(planned.changes),
    things.map((thing) => `create ${thing}`),
  );
  const made = await lab.run(0, ['-vv']);
  assert.deepEqual(made.changes, planned.changes);
  assert.doesNotMatch(made.output, /long-enough/);
  assert.equal((await sandbox.api('GET', '/access/users/ann@pve')).comment, 'café; 100% = a&b');
  assert.deepEqual((await lab.readOnly(0)).changes, []);

  await sandbox.api('PUT', '/access/roles/Viewer', { privs: 'VM.Audit,VM.Console' });
  await sandbox.api('PUT', '/access/users/ann@pve', { groups: '', email: 'ann@example.com' });
  await sandbox.api('PUT', '/pools', { poolid: 'lab', comment: 'Other [ichor-lab]' });
  await sandbox.api('PUT', '/access/acl', { path: '/pool/lab', roles: 'Viewer', users: 'ann@pve' });
  assert.deepEqual(listed((await lab.run(0)).changes), [
    'update role Viewer privileges',
    'update user ann@pve groups',
    'update pool lab comment',
    `update ${grant} propagate`,
  ]);
  assert.deepEqual(await privilegesOf('Viewer'), ['Sys.Audit', 'VM.Audit']);
  assert.equal((await sandbox.api('GET', '/access/users/ann@pve')).email, 'ann@example.com');

  const absent = [{ 'ensure-role': { name: 'Viewer', state: 'absent' } }];
  assert.match((await lab.readOnly(2, ['--allow', 'destroy'], { tasks: absent })).errors[0], /still used by ann@pve/);
  const { changes } = (await lab.destroy(0)).events.find(({ event }) => event === 'removals');
  assert.deepEqual(listed(changes).sort(), things.map((thing) => `delete ${thing}`).sort());
  await assert.rejects(privilegesOf('Viewer'), /does not exist/);
  await assert.rejects(sandbox.api('GET', '/access/users/ann@pve'), /no such user/);
  assert.deepEqual(await sandbox.api('GET', '/pools'), []);
});

test("a pool that is not ours is adopted only with consent, and another cluster's never", async () => {
  await sandbox.api('POST', '/pools', { poolid: 'theirs', comment: 'By hand' });
  const tasks = [{ 'ensure-pool': { name: 'theirs' } }];
  const lab = project(sandbox, 'lab', tasks);
  await lab.readOnly(3);
  await lab.run(0, ['--allow', 'adopt']);
  assert.equal((await sandbox.api('GET', '/pools', { poolid: 'theirs' }))[0].comment, 'By hand [ichor-lab]');
  const other = await project(sandbox, 'other', tasks).readOnly(2, ['--allow', 'adopt']);
  assert.match(other.errors[0], /another cluster/);

  await sandbox.api('POST', '/nodes/pve/qemu', { vmid: 900, pool: 'theirs' });
  const kept = await lab.destroy(0);
  assert.deepEqual(kept.changes, []);
  assert.match(kept.output, /still used by VM 900/);
});
