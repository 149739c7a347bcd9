import assert from 'node:assert/strict';
import { test } from 'node:test';
import { instance, stack, startLab, told } from '../../cloudstack/lab.ts';
import { writeFiles } from '../../support/ichor.ts';
import { eventually } from '../../support/sandbox.ts';

const BUILD = [
  'registerSSHKeyPair',
  'createSecurityGroup',
  'authorizeSecurityGroupIngress',
  'deployVirtualMachine',
  'createTags',
  'updateVirtualMachine',
  'startVirtualMachine',
];

test('a run that is killed after any write is finished by the next, with no twin', async (t) => {
  const lab = await startLab(t);
  for (const [index, command] of BUILD.entries()) {
    const mark = lab.sandbox.mark();
    await lab.sandbox.killAt({ write: true, nth: index + 1, when: 'after' }, () => lab.start(stack()));
    await lab.run(stack());
    assert.deepEqual([...new Set(lab.writes(mark))], BUILD, command);
    assert.deepEqual(await lab.everything(), ['web1', 'default', 'lab', 'lab'], command);
    const { id, state, displayname, tags } = await lab.vm();
    assert.deepEqual([state, displayname, tags], ['Running', 'web1', [{ key: 'ichor-lab', value: id }]], command);
    await lab.destroy(stack());
  }
});

test('an instance that was never tagged is still found by destroy', async (t) => {
  const lab = await startLab(t);
  await lab.sandbox.killAt({ path: /createTags/ }, () => lab.start([instance()]));
  assert.deepEqual((await lab.vm()).tags, []);
  await lab.destroy([instance({ name: 'renamed' }), { prune: {} }]);
  assert.deepEqual(await lab.everything(), ['default']);
});

test('reads are repeated, and a write whose reply is lost is not', async (t) => {
  const lab = await startLab(t);
  await lab.sandbox.fault({ path: /listZones/, status: 502, times: 2 });
  await lab.sandbox.fault({ path: /listTemplates/, action: 'drop' });
  await lab.sandbox.fault({ path: /deployVirtualMachine/, status: 429 });
  await lab.sandbox.fault({ path: /deployVirtualMachine/, nth: 2, when: 'after', action: 'drop' });
  assert.match((await lab.run([instance()], [], 2)).errors[0], /may have been carried out/);
  assert.deepEqual(lab.writes(), ['deployVirtualMachine', 'deployVirtualMachine']);
  const { changes } = await lab.converge([instance()]);
  assert.deepEqual(told(changes), ['update instance web1 setup', 'update instance web1 state']);
});

test('a run waits for an instance that is still starting, and a dry run does not', async (t) => {
  const lab = await startLab(t);
  await lab.run([instance({ state: 'stopped' })]);
  await lab.sandbox.control('/timing', { vmStart: 600_000 });
  await lab.send('startVirtualMachine', { id: (await lab.vm()).id });
  await eventually(async () => (await lab.vm()).state === 'Starting');
  assert.deepEqual((await lab.run([instance()], ['--check'])).changes, []);
  await lab.readOnly(() => lab.sandbox.killAt({ path: /listVirtualMachines/, nth: 4 }, () => lab.start([instance()])));
});

test('a quota, a full cloud and oversized user data each end in a clear error', async (t) => {
  const lab = await startLab(t);
  await lab.settings({ instanceLimit: 0 });
  assert.match((await lab.run([instance()], [], 2)).errors[0], /type 'user_vm'.*quota is used up/);

  await lab.settings({ hasCapacity: false });
  const oversized = [instance({ user_data: `#cloud-config\n${'# hunter2\n'.repeat(3000)}` })];
  assert.match((await lab.run(oversized, ['--check'])).output, /40020 bytes in base64, and most clouds take 32768/);
  const { errors, output } = await lab.run(oversized, ['-vvv'], 2);
  assert.match(errors[0], /max length : 32768.*Shorten user_data/);
  assert.doesNotMatch(output, /hunter2|aHVudGVy|h1bnRlcj|odW50ZXI/);
  const hopeless = await lab.run([instance({ user_data: '# hunter2\n'.repeat(80_000) })], [], 1);
  assert.match(hopeless.output, /more than CloudStack takes/);
  assert.doesNotMatch(hopeless.output, /hunter2/);
  assert.deepEqual(await lab.everything(), ['default']);

  assert.match((await lab.run([instance()], [], 2)).errors[0], /\(533\).*no room/);
  await lab.settings({});
  assert.deepEqual(told((await lab.run([instance()])).changes), ['update instance web1 state']);
});

test('an instance in Error is reported, and made anew only when asked', async (t) => {
  const lab = await startLab(t);
  await lab.settings({ hasCapacity: false });
  await assert.rejects(lab.deploy('localhost', { displayname: 'localhost [ichor-lab]' }), /533/);
  await lab.settings({});
  writeFiles(lab.cwd, { 'inventory/hosts': 'localhost' });
  const tasks = [instance({ name: undefined })];
  const error = await lab.refused(tasks, ['--check']);
  assert.match(error, /is in the Error state.*--replace localhost --allow destroy=localhost/);
  await lab.run(tasks, ['--replace', 'localhost', '--allow', 'destroy=localhost']);
  assert.deepEqual(
    (await lab.list('listVirtualMachines')).map(({ state }) => state),
    ['Running'],
  );
});
