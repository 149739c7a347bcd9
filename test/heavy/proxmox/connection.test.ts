import assert from 'node:assert/strict';
import { test } from 'node:test';
import { handedToken, NO_LOGIN, project } from '../../proxmox/access/support.ts';
import { thisFile } from '../../support/cleanup.ts';
import { startSandbox } from '../../support/sandbox.ts';

const sandbox = await startSandbox(thisFile);
const { url, fingerprint, username, password, ca_file } = sandbox.info.proxmox;
const poolNamed = (name) => [{ 'ensure-pool': { name } }];
const paths = (calls) => calls.map(({ method, path }) => `${method} ${path.replace('/api2/json', '')}`);

test('a wrong password is tried once, however many hosts there are', async () => {
  const lab = project(sandbox, 'lab', poolNamed('{{ inventory_hostname }}'), { a: null, b: null, c: null });
  const mark = sandbox.mark();
  const run = await lab.run(2, [], { vars: { proxmox_password: 'not-the-password' } });
  assert.match(run.errors[0], /rejected the credentials of root@pam.*proxmox_password/);
  assert.doesNotMatch(run.output, /not-the-password/);
  assert.deepEqual(paths(sandbox.requests(mark)), ['POST /access/ticket']);
});

test('an untrusted certificate gets no request, and the error has the line to add', async () => {
  const lab = project(sandbox, 'lab', poolNamed('tls'));
  const mark = sandbox.mark();
  for (const pinned of [null, fingerprint.replace(/\w/g, 'A')]) {
    const run = await lab.run(2, [], { vars: { proxmox_fingerprint: pinned, proxmox_ca_file: null } });
    assert.ok(run.tasks[0].error.includes(`proxmox_fingerprint: "${fingerprint}"`));
  }
  assert.deepEqual(sandbox.requests(mark), []);
});

test("the environments of other tools' users work", async () => {
  const { PM_API_TOKEN_ID: id, PM_API_TOKEN_SECRET: secret } = await handedToken(sandbox, 'Env');
  const { hostname, port } = new URL(url);
  const unset = Object.fromEntries(Object.keys(sandbox.vars).map((name) => [name, null]));
  const ansible = { PROXMOX_HOST: hostname, PROXMOX_PORT: port, PROXMOX_CA_PATH: ca_file };
  for (const [user, env] of [
    [username, { PM_API_URL: `${url}/api2/json/`, PM_USER: username, PM_PASS: password, PM_TLS_INSECURE: 'true' }],
    [id, { PROXMOX_VE_ENDPOINT: `${url}/`, PROXMOX_VE_API_TOKEN: `${id}=${secret}`, PROXMOX_VE_INSECURE: '1' }],
    [id, { ...ansible, PROXMOX_USER: 'Env@pve', PROXMOX_TOKEN_ID: 'given', PROXMOX_TOKEN_SECRET: secret }],
  ]) {
    await project(sandbox, 'lab', poolNamed('env')).run(0, ['--check'], { env, vars: unset });
    assert.equal(sandbox.requests().at(-1).user, user);
  }
});

test('a refused login names the variable that its secret came from', async () => {
  const wrong = '00000000-0000-4000-8000-000000000000';
  const logins = {
    PROXMOX_VE_PASSWORD: { PROXMOX_VE_USERNAME: username, PROXMOX_VE_PASSWORD: wrong, PROXMOX_PASSWORD: password },
    PROXMOX_VE_API_TOKEN: { PROXMOX_VE_API_TOKEN: `${username}!gone=${wrong}` },
  };
  for (const [name, env] of Object.entries(logins)) {
    const run = await project(sandbox, 'lab', poolNamed('env')).run(2, ['--check'], { env, vars: NO_LOGIN });
    assert.match(run.errors[0], new RegExp(`rejected the credentials .* in ${name}\\b`));
    assert.ok(!run.output.includes(wrong));
  }
});

test('a list that Proxmox would filter is not taken for empty', async () => {
  const env = await handedToken(sandbox, 'Blind', 'Pool.Allocate');
  const run = await project(sandbox, 'lab', poolNamed('hidden')).readOnly(2, [], { env, vars: NO_LOGIN });
  assert.match(run.errors[0], /Blind@pve!given lacks Pool\.Audit on \/pool\/hidden/);
});

test('failed reads, an unreachable node, a lock timeout and an expired ticket are ridden out', async () => {
  const reads = { method: 'GET', path: /pools$/ };
  const faults = [
    await sandbox.fault({ ...reads, nth: 1, action: 'drop' }),
    await sandbox.fault({ ...reads, nth: 2, status: 596 }),
    await sandbox.fault({ write: true, status: 595 }),
  ];
  const held = await sandbox.fault({ ...reads, nth: 3, when: 'after', action: 'hold' });
  await sandbox.control('/proxmox/jam-lock', { lock: 'access', times: 1 });
  const mark = sandbox.mark();
  const run = project(sandbox, 'lab', poolNamed('rough')).run(0);
  await held.hit();
  await sandbox.control('/proxmox/expire-tickets', {});
  await held.remove({ proceed: true });
  assert.equal((await run).recap.changed, 1);
  for (const fault of faults) assert.equal((await fault.struck()).length, 1);
  assert.equal(paths(sandbox.requests(mark)).filter((call) => call === 'POST /access/ticket').length, 2);
});

test('a write whose answer is lost is not sent again', async () => {
  for (const [name, rule] of Object.entries({ dropped: { action: 'drop' }, late: { status: 599 } })) {
    await sandbox.fault({ write: true, when: 'after', ...rule });
    const mark = sandbox.mark();
    assert.match((await project(sandbox, 'lab', poolNamed(name)).run(2)).errors[0], /may have been made/);
    assert.equal(sandbox.writes(mark).length, 1);
  }
});

test("a VM's cloud-init password is kept out of what other tasks print", async () => {
  const cloud_init = { user: 'ops', password: 'guest-password' };
  const tasks = [{ 'ensure-vm': { name: 'none', state: 'absent', cloud_init } }, { debug: { msg: cloud_init } }];
  const { output } = await project(sandbox, 'lab', tasks).run(0);
  assert.ok(output.includes('"user":"ops"') && !output.includes('guest-password'));
});
