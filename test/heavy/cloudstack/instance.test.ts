import assert from 'node:assert/strict';
import { test } from 'node:test';
import { group, instance, keypair, OTHER_KEY, stack, startLab, told } from '../../cloudstack/lab.ts';

const RESTART = ['--allow', 'restart'];

test('offering, groups, keypair and disk change in one stop and start, and only with consent', async (t) => {
  const lab = await startLab(t);
  await lab.run(stack({ user_data: 'first-secret' }));
  const before = await lab.vm();
  const tasks = [
    keypair({ name: 'next', public_key: OTHER_KEY }),
    group({ name: 'web' }),
    ...stack({
      offering: 'Large Instance',
      security_groups: ['web', 'LAB'],
      keypair: 'next',
      root_disk_size: 30,
      user_data: 'second-secret',
    }),
  ];
  const planned = await lab.readOnly(() => lab.run(tasks, ['--check', '--diff']));
  assert.deepEqual(
    planned.tasks.at(-1).changes.map(({ field, risk }) => `${field} ${risk}`),
    ['user_data safe', 'offering restart', 'security_groups restart', 'keypair restart', 'root_disk_size restart'],
  );
  assert.doesNotMatch(planned.output, /-secret/);

  await lab.run(tasks, [], 3);
  assert.deepEqual(await lab.vm(), before);
  assert.equal(atob((await lab.sandbox.control('/cloudstack/instances'))[0].userData), 'second-secret');

  const mark = lab.sandbox.mark();
  await lab.converge(tasks, RESTART);
  assert.deepEqual(lab.writes(mark), [
    'stopVirtualMachine',
    'scaleVirtualMachine',
    'updateVirtualMachine',
    'resetSSHKeyForVirtualMachine',
    'resizeVolume',
    'startVirtualMachine',
  ]);
  const { id, state, memory, keypairs, securitygroup } = await lab.vm();
  assert.deepEqual([id, state, memory, keypairs, securitygroup.length], [before.id, 'Running', 8192, 'next', 2]);
});

test('a refused change does not leave the instance down, and a stopped one needs no consent', async (t) => {
  const lab = await startLab(t);
  await lab.run([instance()]);
  const message = "Maximum number of resources of type 'cpu' for account name=sandbox has been exceeded.";
  await lab.sandbox.fault({ path: /scaleVirtualMachine/, status: 535, message });
  const { errors } = await lab.run([instance({ offering: 'Large Instance' })], RESTART, 2);
  assert.match(errors[0], /type 'cpu'.*quota is used up/);
  assert.equal((await lab.vm()).state, 'Running');

  await lab.run([instance({ state: 'stopped' })], [], 3);
  await lab.run([instance({ state: 'stopped' })], RESTART);
  const custom = { offering: 'Custom', cores: 3, memory: '5G', cpu_speed: 1000, state: 'present' };
  await lab.run([instance(custom)]);
  assert.deepEqual(told((await lab.run([instance({ ...custom, cores: 6 })])).changes), ['update instance web1 cores']);
  const { state, cpunumber, memory } = await lab.vm();
  assert.deepEqual([state, cpunumber, memory], ['Stopped', 6, 5120]);
});

test('what could not be applied is refused by a dry run', async (t) => {
  const lab = await startLab(t);
  await lab.run([instance({ name: 'old', root_disk_size: 20 })]);
  const cases = [
    [{ zone: null }, /zone is not set.*zone-1, zone-2/],
    [{ offering: 'Smal Instance' }, /no service offering.*did you mean Small Instance/],
    [{ offering: undefined }, /needs offering/],
    [{ cores: 2 }, /has a fixed size/],
    [{ offering: 'Custom', cores: 2 }, /needs cores, cpu_speed and memory/],
    [{ offering: 'Large Instance 50 GB', root_disk_size: 20 }, /fixes the root disk at 50 GB/],
    [{ template: 'Debian 12' }, /more than one template.*Give one of their ids/],
    [{ template: 'Ubuntu 24.04 Minimal' }, /is not ready/],
    [{ root_disk_size: 2 }, /at least 4/],
    [{ keypair: 'nobody' }, /no keypair "nobody"/],
    [{ security_groups: 'defualt' }, /did you mean default/],
    [{ zone: 'zone-2' }, /more than one network.*private, storage/],
    [{ zone: 'zone-2', security_groups: 'default' }, /zone-2 has no security groups/],
    [{ name: 'old', zone: 'zone-2' }, /cannot move to zone-2.*--replace localhost --allow destroy=old/],
    [{ name: 'old', networks: 'private' }, /is on guest/],
    [{ name: 'old', root_disk_size: 10 }, /cannot shrink/],
  ];
  const tasks = cases.map(([params]) => ({ ...instance(params), ignore_errors: true }));
  const { errors } = await lab.readOnly(() => lab.run(tasks, ['--check']));
  assert.equal(errors.length, cases.length);
  for (const [index, [, expected]] of cases.entries()) assert.match(errors[index], expected);
});

test('ids stand for names, in a project, through pages of one item', async (t) => {
  const lab = await startLab(t);
  const idOf = async (...query) => (await lab.named(...query)).id;
  const byId = {
    zone: await idOf('listZones', 'zone-2'),
    offering: await idOf('listServiceOfferings', 'Large Instance 50 GB'),
    template: await idOf('listTemplates', 'Debian 12', { templatefilter: 'executable' }),
    networks: [await idOf('listNetworks', 'storage'), 'private'],
  };
  await lab.settings({ pageSize: 1 });
  lab.vars.cloudstack_project = 'lab';
  const tasks = [
    keypair(),
    group({ rules: [{ protocol: 'any', groups: 'lab' }] }),
    instance({ name: 'web10', keypair: 'lab', security_groups: 'lab' }),
    instance(byId),
  ];
  await lab.converge(tasks);
  await lab.settings({});
  const projectid = await idOf('listProjects', 'lab');
  assert.deepEqual(await lab.everything(), ['default']);
  assert.deepEqual(await lab.everything({ projectid }), ['web10', 'web1', 'default', 'lab', 'lab']);
  const { nic } = await lab.named('listVirtualMachines', 'web1', { projectid });
  assert.equal(nic.find(({ isdefault }) => isdefault).networkname, 'storage');
  await lab.destroy(tasks);
  assert.deepEqual(await lab.everything({ projectid }), ['default']);
});

test('where the account may not expunge, destroy keeps the group and says so beforehand', async (t) => {
  const lab = await startLab(t);
  await lab.settings({ mayExpunge: false });
  await lab.run(stack());
  const insisting = await lab.readOnly(() => lab.destroy(stack({ expunge: true }), ['--allow', 'destroy'], 2));
  assert.match(insisting.errors[0], /may not expunge/);

  const planned = await lab.destroy(stack(), ['--check']);
  assert.deepEqual(told(planned.changes), ['delete instance web1', 'delete keypair lab']);
  assert.match(planned.output, /Keeping security group lab.*until it is expunged/);
  assert.deepEqual((await lab.destroy(stack())).changes, planned.changes);
  assert.match((await lab.run([instance()], [], 2)).errors[0], /destroyed instance holds it/);

  await lab.sandbox.control('/cloudstack/expunge', {});
  assert.deepEqual(told((await lab.destroy(stack())).changes), ['delete security group lab']);
});

test('an account that sees a destroyed instance is told of it, and can expunge it later', async (t) => {
  const lab = await startLab(t);
  await lab.settings({ seesDestroyed: true });
  await lab.run(stack());
  await lab.destroy([instance({ expunge: false })]);
  assert.match(await lab.refused([instance()]), /holds its name until it is expunged/);
  await lab.destroy(stack());
  assert.deepEqual(await lab.everything(), ['default']);
});
