import assert from 'node:assert/strict';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { access, handedToken, listed, NO_LOGIN, pool, project, works } from '../../proxmox/access/support.ts';
import { thisFile } from '../../support/cleanup.ts';
import { startSandbox } from '../../support/sandbox.ts';

const sandbox = await startSandbox(thisFile);

test('a token that cannot see users still needs no admin while nothing differs', async () => {
  const lab = project(sandbox, 'narrow', access('Narrow', 'VM.Audit'));
  await lab.run(0);
  assert.equal((await lab.readOnly(0, [], { vars: NO_LOGIN })).recap.ok, 2);
  await sandbox.api('PUT', '/access/acl', { path: '/', roles: 'Narrow', users: 'Narrow@pve', delete: 1 });
  assert.match((await lab.readOnly(2, [], { vars: NO_LOGIN })).errors[0], /takes an admin login/);
});

test('a token whose secret we lack is replaced only with consent, and keeps its other grants', async () => {
  const lab = project(sandbox, 'lost', access('Lost'));
  await lab.run(0);
  const old = lab.stored();
  await sandbox.api('PUT', '/access/acl', { path: '/pool', roles: 'PVEAuditor', tokens: old.token_id });

  writeFileSync(lab.tokenFile, JSON.stringify({ ...old, server: 'pve.example.com' }));
  const mark = sandbox.mark();
  assert.match((await lab.readOnly(3)).output, /is for the server pve\.example\.com/);
  assert.ok(sandbox.requests(mark).every(({ user }) => user !== old.token_id));

  // An attempt of our own that came to nothing is no licence to replace the token that another machine then made.
  writeFileSync(lab.tokenFile, JSON.stringify({ ...old, secret: undefined, serial: '00000000' }));
  await lab.readOnly(3);

  rmSync(lab.tokenFile);
  await lab.run(0, ['--allow', 'destroy']);
  assert.deepEqual([await works(sandbox, old), await works(sandbox, lab.stored())], [false, true]);
  const grants = (await sandbox.api('GET', '/access/acl')).filter(({ ugid }) => ugid === old.token_id);
  assert.deepEqual(grants.map(({ path }) => path).sort(), ['/', '/pool']);
});

test('a hand-made token needs consent both to adopt and to replace it', async () => {
  const env = await handedToken(sandbox, 'Hand');
  const lab = project(sandbox, 'given', access('Hand'));
  await lab.readOnly(3, ['--allow', 'destroy']);
  const [, token] = access('Hand');
  const absent = [{ 'ensure-token': { ...token['ensure-token'], state: 'absent' } }];
  await lab.readOnly(3, ['--allow', 'adopt'], { tasks: absent });
  await lab.run(3, ['--allow', 'adopt']);
  assert.ok(await works(sandbox, { token_id: env.PM_API_TOKEN_ID, secret: env.PM_API_TOKEN_SECRET }));
});

test('a dry run lists a user once, though the tokens of several hosts would each make it', async () => {
  const token = { 'ensure-token': { user: 'many@pve', name: '{{ inventory_hostname }}', role: 'PVEAuditor' } };
  const { changes } = await project(sandbox, 'many', [token], { h1: null, h2: null, h3: null }).readOnly(0, [
    '--check',
  ]);
  assert.equal(changes.filter(({ resource }) => resource === 'user many@pve').length, 1);
});

test('a disabled user or an expired token is revived without a new secret', async () => {
  const [role, token] = access('Ended');
  const lab = project(sandbox, 'ended', [role, { 'ensure-token': { ...token['ensure-token'], expire: 'never' } }]);
  await lab.run(0);
  const before = lab.stored();
  await sandbox.api('PUT', '/access/users/Ended@pve', { enable: 0 });
  await sandbox.api('PUT', '/access/users/Ended@pve/token/ended', { expire: 1000 });
  await lab.run(0);
  assert.ok(await works(sandbox, before));
});

test('two clusters share role and user until the last is destroyed', async () => {
  const [one, two] = ['one', 'two'].map((name) => project(sandbox, name, [...access('Shared'), pool]));
  await one.run(0);
  assert.equal((await two.run(0)).changes.length, 3);

  const { changes } = await one.destroy(3, { vars: NO_LOGIN });
  assert.deepEqual(listed(changes.filter(({ held }) => !held)), ['delete pool one']);
  assert.deepEqual(listed((await one.destroy(0)).changes), ['delete token Shared@pve!one']);
  assert.ok(!existsSync(one.tokenFile));
  assert.ok(await works(sandbox, two.stored()));

  assert.deepEqual(listed((await two.destroy(0)).changes), [
    'delete pool two',
    'delete token Shared@pve!two',
    'delete user Shared@pve',
    'delete role Shared',
  ]);
  assert.deepEqual((await two.destroy(0)).changes, []);
});
