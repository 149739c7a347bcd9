import assert from 'node:assert/strict';
import { appendFileSync, existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { expectExit, ichor, scratch } from '../../support/ichor.ts';
import { startSandbox } from '../../support/sandbox.ts';

const VM = '/nodes/pve/qemu/100';

test('what was answered survives a kill, at the same address, and what was half made is undone', async (t) => {
  const sandbox = await startSandbox(t);
  await sandbox.api('POST', '/nodes/pve/qemu', { vmid: 100, scsi0: 'local-lvm:8' });
  await sandbox.api('POST', `${VM}/status/start`);
  await sandbox.api('PUT', `${VM}/config`, { memory: 2048 });
  await sandbox.control('/timing', { diskCopy: 60_000 });
  const { data: upid } = (await sandbox.request('POST', `${VM}/clone`, { newid: 101 })).body;
  const [before, pending] = [sandbox.info, await sandbox.api('GET', `${VM}/pending`)];

  await sandbox.stop('SIGKILL');
  appendFileSync(join(sandbox.directory, 'state/proxmox.jsonl'), '["vms","102",{"cut sh');
  await sandbox.start();

  assert.deepEqual(sandbox.info.proxmox, before.proxmox);
  assert.equal(sandbox.info.guest_proxy, before.guest_proxy);
  assert.deepEqual(await sandbox.api('GET', `${VM}/pending`), pending);
  const vms = await sandbox.api('GET', '/nodes/pve/qemu');
  assert.deepEqual(
    vms.map(({ vmid, status }) => [vmid, status]),
    [[100, 'running']],
  );
  assert.deepEqual(
    (await sandbox.control('/proxmox/volumes')).map(({ volid }) => volid),
    ['local-lvm:vm-100-disk-0'],
  );
  assert.equal(await sandbox.taskOutcome(upid), 'unexpected status');
});

test('no timer is set in the past, though the clock ticks between any two readings', async () => {
  const cwd = scratch({
    'play.yaml': [{ hosts: 'localhost', tasks: [{ 'ensure-pool': { name: 'lab' } }], vars: { cluster_name: 'lab' } }],
    'ticking.cjs': `
      const [{ now }, { setTimeout }] = [Date, globalThis];
      let ticks = 0;
      Date.now = () => now() + ticks++;
      globalThis.setTimeout = (work, ms, ...rest) => {
        if (ms < 0) console.error('a timer of', ms);
        return setTimeout(work, ms, ...rest);
      };`,
  });
  const env = { NODE_OPTIONS: '--require ./ticking.cjs' };
  const { output } = expectExit(await ichor(['run', 'play.yaml', '--sandbox'], { cwd, env }), 0);
  assert.doesNotMatch(output, /a timer of/);
});

test('one server has a folder, and leaves it free and private', async (t) => {
  const sandbox = await startSandbox(t);
  const second = await ichor(['sandbox', '--sandbox-dir', sandbox.directory]);
  assert.equal(second.code, 1);
  assert.match(second.stderr, new RegExp(`process ${sandbox.info.pid} already serves`));
  assert.equal((await sandbox.api('GET', '/version')).release, '9.2');
  assert.equal(statSync(join(sandbox.directory, 'sandbox.json')).mode & 0o777, 0o600);
  assert.equal(readFileSync(join(sandbox.directory, '.gitignore'), 'utf8'), '*\n');

  await sandbox.stop('SIGINT');
  for (const file of ['sandbox.json', 'server.pid']) assert.equal(existsSync(join(sandbox.directory, file)), false);
});

test('a run with no server starts its own, on the state and the version that the folder has', async (t) => {
  const sandbox = await startSandbox(t, { pve: 8 });
  await sandbox.stop();
  const role = { name: 'Watcher', privileges: ['VM.Monitor'] };
  const cwd = scratch({ 'role.yaml': [{ hosts: 'localhost', tasks: [{ 'ensure-role': role }] }] });
  assert.equal(expectExit(await sandbox.run(['run', 'role.yaml'], { cwd }), 0).recap.changed, 1);
  assert.equal(expectExit(await sandbox.run(['run', 'role.yaml'], { cwd }), 0).recap.changed, 0);

  writeFileSync(join(sandbox.directory, 'state/proxmox.jsonl'), '{"version":0}\n');
  const refused = expectExit(await sandbox.run(['run', 'role.yaml'], { cwd }), 1);
  assert.match(refused.output, /not in the format that this version of the sandbox keeps/);
  assert.equal(existsSync(join(sandbox.directory, 'server.pid')), false);
});

test('with realistic timing, the longest chain to a Ready cluster is 170 s', async (t) => {
  const sandbox = await startSandbox(t, { timing: 'realistic' });
  const { delays, longestChain } = await sandbox.control('/timing');
  assert.equal(
    longestChain.reduce((sum, name) => sum + delays[name], 0),
    170_000,
  );
});
