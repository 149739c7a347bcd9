import assert from 'node:assert/strict';
import { existsSync, statSync } from 'node:fs';
import { test } from 'node:test';
import { thisFile } from '../../support/cleanup.ts';
import { startSandbox } from '../../support/sandbox.ts';
import { access, GUIDE_PRIVILEGES, handedToken, listed, NO_LOGIN, pool, project, works } from './support.ts';

const sandbox = await startSandbox(thisFile);

test('a token is made with its user and grants, takes over, and then needs no admin', async () => {
  const lab = project(sandbox, 'lab', [...access('Main'), pool, { debug: { var: 'token' } }]);
  const planned = await lab.readOnly(0, ['--check']);
  assert.deepEqual(listed(planned.changes), [
    'create role Main',
    'create user Main@pve',
    'create token Main@pve!lab',
    'create grant of Main on / to user Main@pve',
    'create grant of Main on / to token Main@pve!lab',
    'create pool lab',
  ]);
  assert.ok(!existsSync(lab.tokenFile));

  const made = await lab.run(0, ['-vv']);
  assert.deepEqual(made.changes, planned.changes);
  assert.ok(await works(sandbox, lab.stored()));
  assert.ok(!made.output.includes(lab.stored().secret));
  assert.equal(statSync(lab.tokenFile).mode & 0o777, 0o600);
  assert.equal(sandbox.writes().at(-1).user, 'Main@pve!lab');

  const mark = sandbox.mark();
  assert.deepEqual((await lab.readOnly(0, [], { vars: NO_LOGIN })).changes, []);
  assert.equal(sandbox.requests(mark).length, 5);

  await sandbox.api('PUT', '/access/roles/Main', { privs: GUIDE_PRIVILEGES.replace('Pool.Audit', '') });
  assert.deepEqual(listed((await lab.readOnly(0, ['--check'])).changes), ['update role Main privileges']);
  assert.match((await lab.readOnly(2, [], { vars: NO_LOGIN })).errors[0], /role Main takes an admin login/);

  await sandbox.api('DELETE', '/access/users/Main@pve/token/lab');
  assert.deepEqual(listed((await lab.run(0)).changes), [
    'update role Main privileges',
    'create token Main@pve!lab',
    'create grant of Main on / to token Main@pve!lab',
  ]);
  assert.ok(await works(sandbox, lab.stored()));
});

test('someone with a token and no admin login is told to skip the access tasks', async () => {
  const env = await handedToken(sandbox, 'Given');
  const lab = project(sandbox, 'guest', [...access('Wanted'), pool]);
  const options = { env, vars: { ...NO_LOGIN, proxmox_url: null } };
  assert.match((await lab.readOnly(2, [], options)).tasks[0].error, /--skip-tags access/);
  assert.deepEqual(listed((await lab.run(0, ['--skip-tags', 'access'], options)).changes), ['create pool guest']);
});
