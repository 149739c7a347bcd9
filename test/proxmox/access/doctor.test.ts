import assert from 'node:assert/strict';
import { test } from 'node:test';
import { thisFile } from '../../support/cleanup.ts';
import { startSandbox } from '../../support/sandbox.ts';
import { GUIDE_PRIVILEGES, handedToken, NO_LOGIN, project } from './support.ts';

const sandbox = await startSandbox(thisFile);

const vm = {
  agent: true,
  disks: { scsi0: { storage: '{{ storage }}', size: '8G' }, ide2: { iso: '{{ iso.volid }}' } },
  networks: { net0: { bridge: '{{ bridge }}' } },
};
const tasks = [
  { 'ensure-role': { name: 'Ichor', privileges: GUIDE_PRIVILEGES }, tags: 'access' },
  { 'ensure-iso': { talos: { version: 'v1.12.1' } }, register: 'iso' },
  { 'ensure-vm': vm },
];
const lab = project(sandbox, 'lab', tasks, { a: null, b: null });
const doctor = (code, vars, env) =>
  lab.readOnly(code, [], { command: 'doctor', env, vars: { storage: 'local-lvm', bridge: 'vmbr0', ...vars } });
const topics = ({ stdout }, level) =>
  [...stdout.matchAll(new RegExp(`^${level} +(\\w+)`, 'gm'))].map(([, topic]) => topic);

test('a sound set-up passes every check', async () => {
  assert.deepEqual(
    new Set(topics(await doctor(0), 'ok')),
    new Set('connection certificate login version privileges node storage factory bridge programs'.split(' ')),
  );
});

test('every fault is listed once, with its remedy', async () => {
  const env = await handedToken(sandbox, 'Weak', GUIDE_PRIVILEGES.replace('VM.PowerMgmt', ''));
  const run = await doctor(2, { ...NO_LOGIN, storage: 'local-lvn', bridge: 'vmbr7' }, env);
  assert.deepEqual(topics(run, 'problem'), ['privileges', 'privileges', 'storage', 'bridge']);
  for (const text of ['--skip-tags access', 'lacks VM.PowerMgmt', 'did you mean local-lvm?', 'vmbr0, vmbr1']) {
    assert.ok(run.stdout.includes(text), `${text} is not in\n${run.stdout}`);
  }
});

test('an untrusted certificate is the one finding about the server', async () => {
  const run = await doctor(2, { proxmox_fingerprint: null, proxmox_ca_file: null });
  assert.deepEqual(topics(run, 'problem'), ['certificate']);
  assert.ok(run.stdout.includes(sandbox.info.proxmox.fingerprint));
});
