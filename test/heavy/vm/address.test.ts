import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BOOTABLE, startLab } from '../../vm/lab.ts';

const askedAgent = ({ requests }) => requests.filter(({ path }) => path.includes('/agent/')).length;

test("the address is the NIC's own, also in a dry run and when the task is left out", async (t) => {
  const lab = await startLab(t, { pve: 8 });
  const scsi0 = await lab.bootDisk({ agent: true });
  const cloud_init = { ipconfig0: 'ip=dhcp' };
  const vms = { one: { ...BOOTABLE, agent: true, disks: { scsi0 }, networks: { net0: {} }, cloud_init } };
  const { address } = (await lab.run(vms)).host.one.result;
  assert.deepEqual((await lab.sandbox.control('/guests'))[0].addresses, [address]);

  const { address: next } = await lab.sandbox.control('/guests/lease', { guest: 'one' });
  const check = await lab.run({ one: { ...vms.one, memory: 4096 } }, ['--check']);
  assert.equal(check.host.one.result.address, next);
  lab.after = [{ debug: { msg: '{{ made.address }}' }, tags: ['show'] }];
  assert.equal((await lab.run(vms, ['--tags', 'show'])).tasks[0].result.msg, next);

  const passedOver = { one: { ...vms.one, ignore_addresses: [null, `${next}/30`], address_timeout: 1 } };
  assert.match((await lab.run(passedOver, [], { exit: 2 })).errors[0], /reports no address on net0/);
});

test('only a guest with an agent and no static address is waited for', async (t) => {
  const lab = await startLab(t);
  const vm = { ...BOOTABLE, disks: { scsi0: await lab.bootDisk() }, networks: { net0: {} } };
  const fixed = { ...vm, agent: true, cloud_init: { ipconfig0: 'ip=192.0.2.7/24' } };
  const run = await lab.run({ fixed, agentless: vm, off: { ...vm, agent: true, state: 'stopped' } });
  const addresses = ['fixed', 'agentless', 'off'].map((name) => run.host[name].result.address);
  assert.deepEqual([addresses, askedAgent(run)], [['192.0.2.7', null, null], 0]);

  const silent = await lab.run({ fixed, silent: { ...vm, agent: true, address_timeout: 1 } }, [], { exit: 2 });
  assert.equal(silent.host.fixed.result.address, '192.0.2.7');
  assert.match(silent.errors[0], /gave up waiting for the address of VM \d+ \(silent\).*agent is not running/);
});
