import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { thisFile } from '../../support/cleanup.ts';
import { formOf, startSandbox } from '../../support/sandbox.ts';

const sandbox = await startSandbox(thisFile, { checkSchemas: false });
const { value } = await sandbox.api('POST', '/access/users/root@pam/token/client', { privsep: 0 });

/** A call as ichor would make it, which faults strike. */
function call(method, path, params = {}) {
  const headers = { authorization: `PVEAPIToken=root@pam!client=${value}`, 'x-sandbox-direct': '' };
  return sandbox.send(method, path, { headers, body: formOf(params) || undefined });
}

const addPool = (poolid) => call('POST', '/pools', { poolid });
const hasPool = async (poolid) => (await sandbox.request('GET', `/pools/${poolid}`)).status === 200;

test('a status strikes the Nth write only, and neither reads nor the calls of a test count', async () => {
  const fault = await sandbox.fault({ write: true, nth: 2, status: 595 });
  await sandbox.api('POST', '/pools', { poolid: 'direct' });
  assert.equal((await call('GET', '/version')).status, 200);
  const statuses = [];
  for (const poolid of ['first', 'second', 'third']) statuses.push((await addPool(poolid)).status);
  assert.deepEqual(statuses, [200, 595, 200]);
  assert.equal(await hasPool('second'), false);
  assert.deepEqual(await fault.struck(), [
    { service: 'proxmox', method: 'POST', path: '/api2/json/pools', write: true },
  ]);
});

test('a fault after the work leaves it done, whether the reply is an error or is lost', async () => {
  await sandbox.fault({ path: /pools$/, when: 'after', status: 596 });
  assert.equal((await addPool('late')).status, 596);
  await sandbox.fault({ method: 'POST', when: 'after', action: 'drop' });
  await assert.rejects(addPool('lost'), { code: 'ECONNRESET' });
  await sandbox.fault({ service: 'proxmox', action: 'drop' });
  await assert.rejects(addPool('never'), { code: 'ECONNRESET' });
  assert.deepEqual(await Promise.all(['late', 'lost', 'never'].map(hasPool)), [true, true, false]);
});

for (const [when, proceed, doneWhileHeld, doneInTheEnd] of [
  ['before', false, false, false],
  ['before', true, false, true],
  ['after', false, true, true],
]) {
  test(`a call that is held ${when} its work and then ${proceed ? 'let go on' : 'dropped'}`, async () => {
    const poolid = `held-${when}-${proceed}`;
    const fault = await sandbox.fault({ write: true, when, action: 'hold' });
    const reply = addPool(poolid).catch((error) => error);
    await fault.hit();
    assert.equal(await hasPool(poolid), doneWhileHeld);
    await fault.remove({ proceed });
    assert.equal((await reply).status, proceed ? 200 : undefined);
    assert.equal(await hasPool(poolid), doneInTheEnd);
  });
}

test('a misspelt fault is refused, so that no test passes for want of one', async () => {
  await assert.rejects(sandbox.fault({ acton: 'drop' }), /acton/);
});

test('the log tells writes from logins and reads, and holds no secret', async () => {
  const mark = sandbox.mark();
  const { username, password } = sandbox.info.proxmox;
  await call('POST', '/access/ticket', { username, password });
  await call('POST', '/access/users', { userid: 'ann@pve', password: 'secret-of-ann' });
  await call('POST', '/nodes/pve/qemu', { vmid: 100, cipassword: 'secret-of-guest' });
  const url = encodeURIComponent('http://ann:secret-in-url@images.example.test/a.iso?signature=secret-in-query');
  await call('GET', `/nodes/pve/query-url-metadata?url=${url}`);
  assert.deepEqual(
    sandbox.requests(mark).map(({ write }) => write),
    [false, true, true, false],
  );
  const log = readFileSync(join(sandbox.directory, 'requests.jsonl'), 'utf8');
  for (const secret of [password, value, 'secret-']) assert.equal(log.includes(secret), false, secret);
});
