import assert from 'node:assert/strict';
import { test } from 'node:test';
import { GUIDE_PRIVILEGES, NO_LOGIN, project } from '../../proxmox/access/support.ts';
import { thisFile } from '../../support/cleanup.ts';
import { startSandbox } from '../../support/sandbox.ts';

const sandbox = await startSandbox(thisFile);

function cluster(name) {
  return project(sandbox, name, [
    { 'ensure-role': { name, privileges: GUIDE_PRIVILEGES } },
    { 'ensure-token': { user: `${name}@pve`, name, role: name, use: true } },
    { 'ensure-iso': { talos: { version: 'v1.12.1', kernel_args: [name] } } },
  ]);
}

const killAt = (nth, when, start) => sandbox.killAt({ write: true, nth, when }, start);

async function leftovers(name) {
  const paths = ['/access/roles', '/access/users', '/access/acl'];
  const lists = await Promise.all(paths.map((path) => sandbox.api('GET', path)));
  const isos = await sandbox.api('GET', '/nodes/pve/storage/local/content', { content: 'iso' });
  return [...lists.flat().filter((row) => JSON.stringify(row).includes(name)), ...isos];
}

const whole = cluster('whole');
await whole.run(0);
const building = sandbox.writes().length;
await whole.destroy(0);
const removing = sandbox.writes().length - building;

for (const when of ['before', 'after']) {
  for (let nth = 1; nth <= building; nth += 1) {
    test(`a build, and then a destroy, killed ${when} write ${nth} are finished by the next`, async () => {
      const name = `${when}-${nth}`;
      const lab = cluster(name);
      await killAt(nth, when, () => lab.start([]));
      await lab.run(0);
      assert.deepEqual((await lab.readOnly(0, [], { vars: NO_LOGIN })).changes, []);

      if (nth <= removing) await killAt(nth, when, () => lab.start(['--allow', 'destroy'], { command: 'destroy' }));
      await lab.destroy(0);
      assert.deepEqual(await leftovers(name), []);
    });
  }
}

test('a token whose secret was lost with the reply is replaced without consent', async () => {
  const lab = cluster('dropped');
  await sandbox.fault({ method: 'POST', path: /\/token\//, when: 'after', action: 'drop' });
  assert.match((await lab.run(2)).errors[0], /may have been made/);
  await lab.run(0);
  assert.deepEqual((await lab.readOnly(0, [], { vars: NO_LOGIN })).changes, []);
});
