import assert from 'node:assert/strict';
import { test } from 'node:test';
import { KEY, startLab } from '../../vm/lab.ts';

test('a template and its clones are planned on an empty node, made, edited and destroyed', async (t) => {
  const lab = await startLab(t);
  const template = { name: 'ubuntu', vmid: 9000, storage: 'vmstore', ...(await lab.cloudImage()) };
  lab.before = [{ 'ensure-template': template }];
  const cloud_init = { user: 'ops', password: 'guest-password', ssh_keys: [KEY], nameserver: '192.0.2.1, 192.0.2.2' };
  const full = {
    vmid: 101,
    clone: 'ubuntu',
    memory: 1024,
    disks: { scsi0: { storage: 'local-lvm', size: '20G' } },
    cloud_init: { ...cloud_init, ipconfig0: 'ip=192.0.2.21/24,gw=192.0.2.1' },
  };
  const vms = { full, linked: { vmid: 102, clone: 9000, full_clone: false, description: 'Linked.' } };
  const run = await lab.converge(vms);
  assert.equal(run.check.recap.changed, 3);
  assert.ok(!`${run.output}${run.check.output}`.includes('guest-password'));

  const [a, b] = [await lab.config(101), await lab.config(102)];
  assert.match(a.scsi0, /^local-lvm:vm-101-disk-0,.*size=20G/);
  assert.match(b.scsi0, /^vmstore:9000\/base-9000-disk-0/);
  assert.deepEqual([a.description, b.description.trim(), a.tags], [undefined, 'Linked.', 'ichor-lab']);
  assert.deepEqual([decodeURIComponent(a.sshkeys).trim(), a.nameserver], [KEY, '192.0.2.1 192.0.2.2']);
  assert.equal(b.ipconfig0, 'ip=dhcp');
  assert.match(a.net0, /^virtio=02:/);
  assert.equal(run.host.full.result.address, '192.0.2.21');
  await lab.assertSettled(vms);

  const edited = await lab.run({ full: { ...full, cloud_init: { ssh_keys: `${KEY} again`, ipconfig0: 'ip=dhcp' } } });
  assert.deepEqual(
    edited.changes.map(({ field, risk, note }) => [field, risk, /next starts/.test(note)]),
    [
      ['cloud_init.ssh_keys', 'safe', true],
      ['cloud_init.ipconfig0', 'safe', true],
    ],
  );
  assert.equal((await lab.config(101)).ipconfig0, 'ip=dhcp');

  await lab.assertRefused({
    small: [{ clone: 'ubuntu', disks: { scsi0: { size: '1M' } } }, /scsi0 of VM 9000 \(ubuntu\) .* cannot shrink/],
    typo: [{ clone: 'ubunut' }, /no template ubunut.*did you mean ubuntu/],
    apart: [{ ...full, vmid: 103, full_clone: false }, /linked clone .* another storage/],
  });

  // The template stays for as long as a linked clone needs it.
  await lab.run({ full }, ['--allow', 'destroy'], { command: 'destroy' });
  assert.deepEqual(await lab.ids(), [102, 9000]);
  await lab.run(vms, ['--allow', 'destroy'], { command: 'destroy' });
  assert.deepEqual([await lab.ids(), await lab.volumes(), await lab.volumes('vmstore')], [[], [], []]);
});

test('a wrong checksum makes no template, and a template is never given another image', async (t) => {
  const lab = await startLab(t, { pve: 8 });
  const template = { name: 'ubuntu', storage: 'local-lvm', ...(await lab.cloudImage()) };
  const attempt = (params, exit) => {
    lab.before = [{ 'ensure-template': { ...template, ...params } }];
    return lab.run({ none: { state: 'absent' } }, [], { exit });
  };
  const wrong = { checksum: `sha256:${'0'.repeat(64)}` };
  assert.match((await attempt(wrong, 2)).errors[0], /checksum/);
  assert.deepEqual(await lab.ids(), []);
  await attempt({}, 0);
  assert.match((await attempt(wrong, 2)).errors[0], /was made from cloud-\w+\.qcow2, not/);
  const { changes } = await attempt({ options: { agent: true } }, 0);
  assert.deepEqual([changes.map(({ field }) => field), (await lab.config(9000)).agent], [['agent'], '1']);
});
