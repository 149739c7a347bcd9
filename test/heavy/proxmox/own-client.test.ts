// A user's task has its own copy of the client, and shares connections with the command's copy.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { test } from 'node:test';
import { access, GUIDE_PRIVILEGES, listed, NO_LOGIN, project } from '../../proxmox/access/support.ts';
import { group, withExample } from '../../proxmox/own-task.ts';
import { atEnd, thisFile } from '../../support/cleanup.ts';
import { expectExit, ichor, scratch, writeFiles } from '../../support/ichor.ts';
import { startSandbox } from '../../support/sandbox.ts';

const sandbox = await startSandbox(thisFile);
const logins = (mark) => sandbox.requests(mark).filter(({ path }) => path.endsWith('/access/ticket')).length;

/** An action whose dry run and real run both do this. */
const probe = (body) => ({
  'tasks/probe.js': `
    import { defineAction, z } from 'ichor';
    import * as proxmox from 'ichor/proxmox';
    const { apiPath, proxmoxReader, proxmoxWriter } = proxmox;
    const run = async (params, ctx) => { ${body} };
    export default defineAction({ name: 'probe', summary: 'Tries it.', params: z.object({}), run, check: run });`,
});

test('ichor/proxmox exports only what the manual lists', async () => {
  const lab = project(sandbox, 'lab', [{ probe: {} }]);
  writeFiles(lab.cwd, probe('return { names: [proxmox, await proxmoxWriter(ctx)].map(Object.keys) };'));
  assert.deepEqual((await lab.run(0)).tasks[0].result.names, [
    ['apiPath', 'looseFlag', 'looseNumber', 'looseText', 'proxmoxReader', 'proxmoxWriter', 'wordList'],
    ['get', 'write', 'runTask'],
  ]);
});

for (const first of ['shipped', 'own']) {
  test(`faults are ridden out on a connection that the ${first} task opened`, async () => {
    const name = `${first}-first`;
    const tasks = [{ 'ensure-pool': { name } }, group(name)];
    const path = first === 'shipped' ? /access\/groups$/ : /pools$/;
    const faults = [
      await sandbox.fault({ method: 'GET', path, action: 'drop' }),
      await sandbox.fault({ method: 'POST', path, status: 595 }),
    ];
    const held = await sandbox.fault({ method: 'GET', path, nth: 2, when: 'after', action: 'hold' });
    const mark = sandbox.mark();
    const run = withExample(sandbox, 'lab', first === 'shipped' ? tasks : tasks.toReversed()).run(0);
    await Promise.race([held.hit(), run]);
    await sandbox.control('/proxmox/expire-tickets', {});
    await sandbox.control('/proxmox/jam-lock', { lock: 'access', times: 1 });
    await held.remove({ proceed: true });
    assert.deepEqual(listed((await run).changes).sort(), [`create group ${name}`, `create pool ${name}`]);
    for (const fault of faults) assert.equal((await fault.struck()).length, 1);
    assert.equal(logins(mark), 2, 'one login for both tasks, and one after it expired');
  });
}

test('the stored token is used, and one that is refused gives way to the login', async () => {
  const setUp = access('Own', `${GUIDE_PRIVILEGES} Group.Allocate`);
  const lab = withExample(sandbox, 'stored', setUp);
  await lab.run(0);
  const mark = sandbox.mark();
  const made = await lab.run(0, ['-vv'], { tasks: [...setUp, group('by-token')], vars: NO_LOGIN });
  assert.deepEqual(listed(made.changes), ['create group by-token']);
  assert.equal(logins(mark), 0);
  assert.ok(!made.output.includes(lab.stored().secret));

  await sandbox.api('PUT', '/access/roles/Own', { privs: 'Sys.Audit Pool.Audit' });
  const skip = ['--skip-tags', 'access'];
  const denied = await lab.run(2, skip, { tasks: [...setUp, group('denied')], vars: NO_LOGIN });
  assert.match(denied.errors[0], /Own@pve!stored may not POST \/access\/groups.* Add the privilege/);

  // The shipped task opens the connection, so the 401 that the user's copy must know is the other copy's.
  await sandbox.api('DELETE', '/access/users/Own@pve/token/stored');
  const tasks = [{ 'ensure-pool': { name: 'opener' } }, ...setUp, group('by-login')];
  const stoodIn = await lab.run(0, skip, { tasks });
  assert.match(stoodIn.output, /The stored token Own@pve!stored is not usable, so root@pam stands in/);
  assert.deepEqual(listed(stoodIn.changes), ['create pool opener', 'create group by-login']);
});

test('a dry run cannot write, though nothing checks the types', async () => {
  const lab = project(sandbox, 'lab', [{ probe: {} }]);
  writeFiles(lab.cwd, probe("await (await proxmoxWriter(ctx)).write('POST', '/pools', { poolid: 'dry' }); return {};"));
  assert.match((await lab.readOnly(2, ['--check'])).errors[0], /asked to write to Proxmox while it was observing/);
  await lab.run(0);
  assert.ok((await sandbox.api('GET', '/pools')).some(({ poolid }) => poolid === 'dry'));
});

test('a value cannot step out of its place in a path', async () => {
  const lab = project(sandbox, 'lab', [{ probe: {} }]);
  // biome-ignore lint/suspicious/noTemplateCurlyInString: it is the source of a task
  writeFiles(lab.cwd, probe("return { path: apiPath`/access/groups/${'..'}` };"));
  assert.match((await lab.run(2)).errors[0], /".." cannot be part of a Proxmox path/);
});

test("the sandbox's fence holds for the user's copy", async (t) => {
  let connections = 0;
  const server = createServer((socket) => {
    connections += 1;
    socket.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => server.close());
  // This leads to the test's own server, but the fence does not know it as loopback.
  const url = `https://0.0.0.0:${server.address().port}`;
  const vars = { proxmox_url: url, proxmox_token_id: 'me@pve!own', proxmox_token_secret: 'not-a-secret' };
  const cwd = scratch({
    'play.yaml': [{ hosts: 'localhost', tasks: [{ probe: {} }] }],
    ...probe(`
      const pve = await proxmoxReader({ ...ctx, vars: { read: async () => (${JSON.stringify(vars)}) } });
      return { version: await pve.get('/version', z.unknown()) };`),
  });
  assert.match(expectExit(await sandbox.run(['run', 'play.yaml'], { cwd }), 2).errors[0], /the network is unreachable/);
  assert.equal(connections, 0);
  expectExit(await ichor(['run', 'play.yaml', '--json'], { cwd }), 2);
  assert.ok(connections > 0, 'without --sandbox the server is reached');
});
