import assert from 'node:assert/strict';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { GUIDE_PRIVILEGES, listed, NO_LOGIN, project } from '../../proxmox/access/support.ts';
import { group, withExample } from '../../proxmox/own-task.ts';
import { atEnd, thisFile } from '../../support/cleanup.ts';
import { scratch } from '../../support/ichor.ts';
import { startSandbox } from '../../support/sandbox.ts';
import { makeKey, publicKey, startSshd } from '../../support/sshd.ts';

const sandbox = await startSandbox(thisFile, { nodes: 2 });
const sshd = await startSshd();
atEnd(thisFile, () => sshd.stop());

const log = join(scratch(), 'pvesh.log');
const script = fileURLToPath(new URL('pvesh.mjs', import.meta.url));
const starts = join(scratch({ starts: '' }), 'starts');
const words = [process.execPath, script, join(sandbox.directory, 'sandbox.json'), log].map((word) => `'${word}'`);
const modules = scratch({ 'PVE/API2.pm': `open my $log, '>>', '${starts}'; print $log 'x'; close $log; 1;` });
// Like the real one, it is a Perl script that loads the API.
const programs = {
  pvesh: `#!/usr/bin/perl\nuse PVE::API2;\nexec ${words.join(', ')}, @ARGV;\n`,
  perl: `#!/bin/sh\nexec /usr/bin/perl -I '${modules}' "$@"\n`,
};
for (const [name, text] of Object.entries(programs)) writeFileSync(join(sshd.stubs, name), text, { mode: 0o755 });
writeFileSync(log, '');
const commands = () => readFileSync(log, 'utf8');

function overSsh(hostKey = sshd.hostKeys.ed25519) {
  const HOME = scratch({
    '.ssh/config': `Host *\n  IdentityFile ${sshd.key}\n`,
    '.ssh/known_hosts': `[127.0.0.1]:${sshd.port} ${publicKey(hostKey)}\n`,
  });
  return {
    env: { HOME },
    vars: { ...NO_LOGIN, proxmox_node: 'pve', proxmox_ssh: `${sshd.user}@127.0.0.1:${sshd.port}` },
  };
}

test('access is made and destroyed over SSH, and in between the token needs no SSH', async () => {
  const comment = `it's $HOME; \`date\` "quoted" --x café`;
  const lab = project(sandbox, 'lab', [
    { 'ensure-role': { name: 'Ichor', privileges: GUIDE_PRIVILEGES } },
    { 'ensure-token': { user: 'ichor@pve', name: 'lab', role: 'Ichor', use: true, comment } },
    { 'ensure-iso': { talos: { version: 'v1.12.1' } } },
  ]);
  const planned = await lab.readOnly(0, ['--check'], overSsh());
  assert.deepEqual((await lab.run(0, [], overSsh())).changes, planned.changes);
  assert.ok((await sandbox.api('GET', '/access/users/ichor@pve/token/lab')).comment.startsWith(comment));
  assert.ok(!commands().includes(lab.stored().secret));

  const logins = sshd.logins();
  assert.deepEqual((await lab.readOnly(0, [], overSsh())).changes, []);
  assert.equal(sshd.logins(), logins);

  const removed = listed((await lab.destroy(0, overSsh())).changes);
  assert.deepEqual(
    removed.map((line) => line.split(' ')[1]),
    ['iso', 'token', 'user', 'role'],
  );
  assert.ok(!existsSync(lab.tokenFile));
});

test("a user's task opens the connection, and a shipped one still knows the errors that come over it", async () => {
  await sandbox.control('/proxmox/jam-lock', { lock: 'access', times: 1 });
  const tasks = [group('gone', { state: 'absent' }), { 'ensure-pool': { name: 'shared' } }, group('shared')];
  const logins = sshd.logins();
  const { changes } = await withExample(sandbox, 'lab', tasks).run(0, [], overSsh());
  assert.deepEqual(listed(changes), ['create pool shared', 'create group shared']);
  assert.equal(commands().match(/create.*\/pools/g).length, 2);
  assert.equal(sshd.logins(), logins + 1);
});

test('refusals and failed tasks are reported, and no password reaches a command line', async () => {
  const url = `${sandbox.vars.talos_factory_url}/versions`;
  const tasks = [
    { 'ensure-user': { name: 'ann@pve', email: 'no address' } },
    { 'ensure-iso': { url, node: 'pve2', name: 'x.iso', checksum: '0'.repeat(64) } },
    { 'ensure-user': { name: 'bob@pve', password: 'long-enough-1' } },
  ].map((task) => ({ ...task, ignore_errors: true }));
  const { errors } = await project(sandbox, 'lab', tasks).run(0, [], overSsh());
  assert.match(errors[0], /400: email: /);
  assert.match(errors[1], /checksum mismatch/);
  assert.match(errors[2], /process list/);
  assert.doesNotMatch(commands(), /long-enough/);
});

test('a VM on another node is made, left alone and removed over SSH alone', async () => {
  const vm = {
    name: 'far',
    node: 'pve2',
    description: 'Über SSH',
    disks: { scsi0: { storage: 'local-lvm', size: 1 } },
  };
  const lab = project(sandbox, 'far', [{ 'ensure-vm': vm }]);
  assert.equal((await lab.run(0, [], overSsh())).tasks[0].result.status, 'running');
  assert.deepEqual((await lab.readOnly(0, [], overSsh())).changes, []);
  await lab.destroy(0, overSsh());
  assert.deepEqual(await sandbox.api('GET', '/cluster/resources', { type: 'vm' }), []);
});

test('a run over SSH and one with a password meet at one lock, also if both found it free', async () => {
  const tasks = [{ 'ensure-vm': { name: 'both', node: 'pve', state: 'stopped' } }];
  const slow = await sandbox.holdAt({ lock: true, write: true }, () =>
    project(sandbox, 'both', tasks).start([], overSsh()),
  );
  const holder = await sandbox.holdAt({ method: 'POST', path: '/qemu$' }, () =>
    project(sandbox, 'both', tasks).start([]),
  );
  await slow.fault.remove({ proceed: true });
  assert.match((await slow.done).output, /holds its lock/);
  holder.child.kill('SIGKILL');
  await holder.done;
  await holder.fault.remove();
  assert.equal((await project(sandbox, 'both', tasks).run(0, [], overSsh())).changes[0].action, 'create');
  assert.match(commands(), /"set","[^"]*aliases.*"delete","[^"]*aliases/s);
});

test('a node with another host key is sent nothing', async () => {
  const before = commands();
  const lab = project(sandbox, 'lab', [{ 'ensure-role': { name: 'Never', privileges: 'VM.Audit' } }]);
  assert.match((await lab.run(2, [], overSsh(makeKey(join(scratch(), 'other'))))).errors[0], /host key/);
  assert.equal(commands(), before);
});

test('no token is made while the certificate that it would be used with is not trusted', async () => {
  const lab = project(sandbox, 'lab', [{ 'ensure-token': { user: 'early@pve', name: 'lab' } }]);
  const { env, vars } = overSsh();
  const options = { env, vars: { ...vars, proxmox_fingerprint: null, proxmox_ca_file: null } };
  assert.match((await lab.readOnly(2, [], options)).errors[0], /proxmox_fingerprint/);
  assert.match((await lab.readOnly(2, [], { ...options, command: 'doctor' })).stdout, /^problem +certificate/m);
});

test('four tasks load the API a few times, and do not ask what root may do', async () => {
  const tasks = [
    { 'ensure-role': { name: 'Few', privileges: 'VM.Audit' } },
    { 'ensure-user': { name: 'few@pve' } },
    { 'ensure-pool': { name: 'few' } },
    {
      'ensure-vm': {
        name: 'few',
        state: 'stopped',
        disks: { scsi0: { storage: 'local-lvm', size: '1G' } },
        networks: { net0: { bridge: 'vmbr0' } },
      },
    },
  ];
  const lab = project(sandbox, 'few', tasks);
  const [loaded, sent] = [readFileSync(starts).length, commands().length];
  assert.equal((await lab.run(0, [], overSsh())).recap.changed, 4);
  assert.doesNotMatch(commands().slice(sent), /permissions/);
  // One is for the run, and one for its lock. Each may rest meanwhile, and start again.
  const loads = readFileSync(starts).length - loaded;
  assert.ok(loads >= 1 && loads <= 6, `${loads} starts`);
  await lab.destroy(0, overSsh());
});

test('a host that is no Proxmox node is said to be none', async (t) => {
  for (const name of ['perl', 'pvesh']) {
    rmSync(join(sshd.stubs, name));
    t.after(() => writeFileSync(join(sshd.stubs, name), programs[name], { mode: 0o755 }));
    const { errors } = await project(sandbox, 'lab', [{ 'ensure-pool': { name: 'x' } }]).run(2, [], overSsh());
    assert.match(errors[0], /cannot run pvesh.*must name root on a Proxmox node/s);
  }
});
