import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { generatePrivateKey, publicKeyOf } from '../../../lib/clients/ssh/keys.ts';
import { thisFile } from '../../support/cleanup.ts';
import { expectExit, scratch } from '../../support/ichor.ts';
import { startSandbox } from '../../support/sandbox.ts';

const sandbox = await startSandbox(thisFile);
const [key, otherKey] = [await generatePrivateKey(), await generatePrivateKey()];
const line = await publicKeyOf(key, 'the key');
const drives = [{ slot: 'scsi0', medium: { os: 'linux', form: 'disk', agent: false } }];
const powerOn = (name, address, cloudInit) =>
  sandbox.control('/guests/power-on', { name, drives, nics: [{ address: `${address}/24` }], cloudInit });

await powerOn('gate', '192.0.2.1', { sshKeys: [line] });
const users = [{ name: 'ops', ssh_authorized_keys: [line] }];
await powerOn('inner', '192.0.2.2', { userData: `#cloud-config\n${JSON.stringify({ hostname: 'named', users })}` });

function play(hosts, tasks) {
  const all = { vars: { ansible_user: 'ubuntu', ansible_ssh_private_key: key }, hosts };
  const cwd = scratch({ 'hosts.yaml': { all }, 'play.yaml': [{ hosts: 'all', gather_facts: false, tasks }] });
  return sandbox.run(['run', 'play.yaml', '-i', 'hosts.yaml'], { cwd });
}

test('only the user and the key that cloud-init gave may log in', async () => {
  const inner = { ansible_host: '192.0.2.2', ansible_user: 'ops' };
  const { tasks } = await play(
    {
      keypair: { ansible_host: '192.0.2.1' },
      'user-data': inner,
      'other-key': { ansible_host: '192.0.2.1', ansible_ssh_private_key: otherKey },
      'other-user': { ansible_host: '192.0.2.2' },
      'no-sudo': { ...inner, ansible_become: true },
    },
    [{ shell: 'echo $(whoami)@$(hostname)' }],
  );
  const said = Object.fromEntries(tasks.map(({ host, result, error }) => [host, error ?? result.stdout]));
  assert.deepEqual([said.keypair, said['user-data']], ['ubuntu@gate', 'ops@named']);
  assert.match(said['other-key'], /refused the login/);
  assert.match(said['other-user'], /refused the login/);
  assert.match(said['no-sudo'], /password is required/);
});

test("files go to the guest's own disk and last, and its connections lead only to guests", async () => {
  const real = join(scratch({ kept: 'real' }), 'kept');
  const { port } = new URL(sandbox.info.control);
  const tasks = [
    { file: { path: `${real}.d`, state: 'directory', owner: 'ubuntu' }, become: true },
    { copy: { dest: real, content: 'grüße\n', mode: '0640' }, become: true },
    { wait_for: { host: '192.0.2.2', port: 22, search_regex: 'SSH-2.0' } },
    { wait_for: { host: '127.0.0.1', port, state: 'stopped', timeout: 60 } },
  ];
  const gate = { gate: { ansible_host: '192.0.2.1' } };
  assert.equal(expectExit(await play(gate, tasks), 0).recap.changed, 2);
  assert.deepEqual([readFileSync(real, 'utf8'), existsSync(`${real}.d`)], ['real', false]);

  await sandbox.stop('SIGKILL');
  await sandbox.start();
  assert.equal(expectExit(await play(gate, tasks.slice(0, 2)), 0).recap.changed, 0);
  assert.equal((await sandbox.control('/linux/run', { guest: 'gate', script: `cat ${real}` })).output, 'grüße\n');
});

test('a fault after a script keeps its reply from the client, until the call may go on', async () => {
  const gate = { gate: { ansible_host: '192.0.2.1' } };
  const tasks = [{ shell: 'echo ran >> /tmp/runs; cat /tmp/runs' }];
  const rule = { service: 'ssh', method: 'exec', when: 'after' };
  await sandbox.fault({ ...rule, action: 'drop' });
  expectExit(await play(gate, tasks), 2);

  const held = await sandbox.fault({ ...rule, action: 'hold' });
  const run = play(gate, tasks);
  await held.hit();
  await held.remove({ proceed: true });
  assert.equal(expectExit(await run, 0).tasks[0].result.stdout, 'ran\nran');
});
