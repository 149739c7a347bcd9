import assert from 'node:assert/strict';
import { test } from 'node:test';
import { FINGERPRINT, stack, startLab, told } from './lab.ts';

test('a keypair, a group and an instance are planned, made, mended and destroyed', async (t) => {
  const lab = await startLab(t);
  const tasks = stack({ root_disk_size: '20G', user_data: '#cloud-config\npassword: hunter2-hunter2\n' });
  const { tasks: events, output } = await lab.converge(tasks, ['-vvv', '--diff']);
  const { api_key, secret_key } = lab.sandbox.info.cloudstack;
  for (const secret of ['hunter2', api_key, secret_key]) assert.ok(!output.includes(secret));

  const vm = await lab.vm();
  assert.deepEqual(
    [vm.state, vm.displayname, vm.keypairs, vm.securitygroup.map(({ name }) => name), vm.tags],
    ['Running', 'web1', 'lab', ['lab'], [{ key: 'ichor-lab', value: vm.id }]],
  );
  assert.equal((await lab.list('listVolumes'))[0].size, 20 * 2 ** 30);
  const address = vm.nic[0].ipaddress;
  const { id, ingressrule } = await lab.group();
  assert.deepEqual(
    events.map(({ result: { changed, failed, ...result } }) => result),
    [
      { name: 'lab', fingerprint: FINGERPRINT },
      { name: 'lab', id },
      { name: 'web1', exists: true, id: vm.id, zone: 'zone-1', address, internal_address: address, status: 'running' },
    ],
  );

  await lab.api('stopVirtualMachine', { id: vm.id });
  await lab.api('revokeSecurityGroupIngress', { id: ingressrule[0].ruleid });
  await lab.api('authorizeSecurityGroupIngress', { securitygroupid: id, cidrlist: '0.0.0.0/0' });
  assert.deepEqual(told((await lab.converge(tasks)).changes), [
    'create security group lab rule ingress tcp 22 from 192.0.2.0/24',
    'delete security group lab rule ingress any from 0.0.0.0/0',
    'update instance web1 state',
  ]);

  const planned = await lab.readOnly(() => lab.destroy(tasks, ['--check']));
  assert.deepEqual(told(planned.changes), ['delete instance web1', 'delete security group lab', 'delete keypair lab']);
  assert.deepEqual((await lab.destroy(tasks)).changes, planned.changes);
  assert.deepEqual(await lab.everything(), ['default']);
  assert.deepEqual(await lab.sandbox.control('/guests'), []);
});
