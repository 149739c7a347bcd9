import assert from 'node:assert/strict';
import { existsSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { after, test } from 'node:test';
import { startSandbox } from '../../support/sandbox.ts';
import { GUIDE_PRIVILEGES, handedToken, listed, NO_LOGIN, project } from './support.ts';

const sandbox = await startSandbox({ after });

function access(name, privileges = GUIDE_PRIVILEGES) {
  const token = { user: `${name}@pve`, name: '{{ cluster_name }}', role: name, use: true };
  return [
    { 'ensure-role': { name, privileges }, tags: 'access' },
    { 'ensure-token': token, tags: 'access', register: 'token' },
  ];
}
const pool = { 'ensure-pool': { name: '{{ cluster_name }}' } };

async function works({ token_id, secret }) {
  const { body } = await sandbox.request('GET', '/access/permissions', {}, { token: `${token_id}=${secret}` });
  return body?.data?.['/']?.['VM.Audit'] === 1;
}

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
  assert.ok(await works(lab.stored()));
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
  assert.ok(await works(lab.stored()));
});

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
  assert.deepEqual([await works(old), await works(lab.stored())], [false, true]);
  const grants = (await sandbox.api('GET', '/access/acl')).filter(({ ugid }) => ugid === old.token_id);
  assert.deepEqual(grants.map(({ path }) => path).sort(), ['/', '/pool']);
});

test('a hand-made token needs consent both to adopt and to replace it', async () => {
  const env = await handedToken(sandbox, 'Hand');
  const lab = project(sandbox, 'given', access('Hand'));
  await lab.readOnly(3, ['--allow', 'destroy']);
  await lab.run(3, ['--allow', 'adopt']);
  assert.ok(await works({ token_id: env.PM_API_TOKEN_ID, secret: env.PM_API_TOKEN_SECRET }));
});

test('a run that is killed before it stores the secret is finished without consent', async () => {
  const lab = project(sandbox, 'killed', access('Killed'));
  const fault = await sandbox.fault({ method: 'POST', path: /\/token\//, when: 'after', action: 'hold' });
  const first = lab.start([]);
  await fault.hit();
  first.child.kill('SIGKILL');
  await first.done;
  await fault.remove();
  await lab.run(0);
  assert.ok(await works(lab.stored()));
});

test('a disabled user or an expired token is revived without a new secret', async () => {
  const [role, token] = access('Ended');
  const lab = project(sandbox, 'ended', [role, { 'ensure-token': { ...token['ensure-token'], expire: 'never' } }]);
  await lab.run(0);
  const before = lab.stored();
  await sandbox.api('PUT', '/access/users/Ended@pve', { enable: 0 });
  await sandbox.api('PUT', '/access/users/Ended@pve/token/ended', { expire: 1000 });
  await lab.run(0);
  assert.ok(await works(before));
});

test('someone with a token and no admin login is told to skip the access tasks', async () => {
  const env = await handedToken(sandbox, 'Given');
  const lab = project(sandbox, 'guest', [...access('Wanted'), pool]);
  const options = { env, vars: { ...NO_LOGIN, proxmox_url: null } };
  assert.match((await lab.readOnly(2, [], options)).tasks[0].error, /--skip-tags access/);
  assert.deepEqual(listed((await lab.run(0, ['--skip-tags', 'access'], options)).changes), ['create pool guest']);
});

test('two clusters share role and user until the last is destroyed', async () => {
  const [one, two] = ['one', 'two'].map((name) => project(sandbox, name, [...access('Shared'), pool]));
  await one.run(0);
  assert.equal((await two.run(0)).changes.length, 3);

  assert.deepEqual(listed((await one.destroy(2, { vars: NO_LOGIN })).changes), ['delete pool one']);
  assert.deepEqual(listed((await one.destroy(0)).changes), ['delete token Shared@pve!one']);
  assert.ok(!existsSync(one.tokenFile));
  assert.ok(await works(two.stored()));

  assert.deepEqual(listed((await two.destroy(0)).changes), [
    'delete pool two',
    'delete token Shared@pve!two',
    'delete user Shared@pve',
    'delete role Shared',
  ]);
  assert.deepEqual((await two.destroy(0)).changes, []);
});
