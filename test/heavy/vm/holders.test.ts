import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BOOTABLE, startLab } from '../../vm/lab.ts';

const at = (number, more = {}, net0 = {}) => ({
  networks: { net0 },
  cloud_init: { storage: 'local-lvm', ipconfig0: `ip=192.0.2.${number}/24` },
  ...more,
});
const byHand = (lab, vmid, name, ipconfig0, more) =>
  lab.byHand(vmid, { name, net0: 'virtio,bridge=vmbr0', ide2: 'local-lvm:cloudinit', ipconfig0, ...more });

test("no VM is made with, started with or changed to another's address", async (t) => {
  const lab = await startLab(t, { nodes: 2 });
  const built = { a: at(11), b: at(12), c: at(13), idle: at(11, { state: 'stopped' }), vlan: at(12, {}, { tag: 20 }) };
  await lab.run(built);
  await byHand(lab, 500, 'printer', 'ip6=2001:db8:0::5/64', { start: 1 });

  for (const flags of [['--check'], ['--allow', 'restart']]) {
    await lab.assertRefused(
      {
        a: [at(12), /a would take 192.0.2.12 on vmbr0, which is the address of VM \d+ \(b\).*To swap/],
        b: [at(11), /b would take 192.0.2.11 .*\(a\)/],
        renamed: [at(13, { node: 'pve2' }), /\(c\).*--tags prune --allow destroy=c/],
        idle: [at(11), /idle would take 192.0.2.11/],
        vlan: [at(12, {}, { tag: null }), /vlan would take 192.0.2.12/],
        six: [at(0, { cloud_init: { storage: 'local-lvm', ipconfig0: 'ip6=2001:DB8::5/64' } }), /VM 500 \(printer\)/],
      },
      flags,
    );
  }
  const both = await lab.run({ x: at(30), y: at(30) }, ['--check'], { exit: 2 });
  assert.match(both.errors.join(), /x and y would both take 192.0.2.30 on vmbr0/);

  lab.vars.cluster_name = 'copy';
  await lab.assertRefused({ twin: [at(13), /\(c\).*another cluster \(ichor-lab\)/] }, ['--check']);
  lab.vars.cluster_name = 'lab';

  await lab.run({ c: built.c }, ['--replace', 'c', '--allow', 'destroy=c']);
  const { requests } = await lab.assertSettled(built);
  assert.ok(!requests.some(({ path }) => path.includes('/500/')));
});

test('a stopped VM holds its address if it starts with its node, and a template holds none', async (t) => {
  const lab = await startLab(t);
  await byHand(lab, 500, 'boots', 'ip=192.0.2.11/24', { onboot: 1 });
  await byHand(lab, 501, 'shelved', 'ip=192.0.2.12/24');
  await byHand(lab, 502, 'golden', 'ip=192.0.2.13/24', { onboot: 1 });
  await lab.vm('POST', 502, '/template');
  await lab.assertRefused({ a: [at(11), /VM 500 \(boots\). That VM is stopped, but starts with its node/] });

  const vms = { b: at(12), c: at(13), d: at(14), e: at(11, {}, { bridge: 'vmbr1' }) };
  const { output, requests } = await lab.run(vms, ['--check']);
  assert.deepEqual([...new Set(output.match(/\(\w+\)\. That VM is stopped/g))], ['(shelved). That VM is stopped']);
  assert.equal(requests.filter(({ path }) => path.endsWith('/501/pending')).length, 1);
});

test('a dry run that knows only the name and id of a VM gives its address and MACs', async (t) => {
  const lab = await startLab(t);
  const leased = {
    ...BOOTABLE,
    agent: true,
    disks: { scsi0: await lab.bootDisk({ agent: true }) },
    networks: { net0: {} },
  };
  const { host } = await lab.run({ fixed: at(11, { state: 'stopped' }), leased });
  const listed = Object.entries(host).map(([name, { result }]) => [name, { vmid: result.vmid, state: 'present' }]);
  const check = await lab.run(Object.fromEntries(listed), ['--check']);
  for (const [name, { result }] of Object.entries(host)) {
    assert.match(result.address, /^\d+\./);
    assert.deepEqual(check.host[name].result, { ...result, changed: false, parked: false });
  }
});
