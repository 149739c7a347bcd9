import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BOOTABLE, disk, risksOf, startLab } from './lab.ts';

test('a VM is listed with its fields, made as declared, and then left alone', async (t) => {
  const lab = await startLab(t);
  await lab.api('POST', '/pools', { poolid: 'k8s' });
  const vm = {
    vmid: 100,
    memory: '6G',
    cores: 2,
    cpu: 'x86-64-v2-AES',
    machine: 'q35',
    bios: 'ovmf',
    onboot: true,
    pool: 'k8s',
    tags: ['Talos', 'a'],
    description: 'café, 100% a=b\nsecond line \n',
    disks: {
      scsi0: disk('32 GiB', { cache: 'none', discard: true }),
      scsi1: disk('1536M'),
      efidisk0: { storage: 'local-lvm' },
      tpmstate0: { storage: 'vmstore' },
      ide2: { iso: await lab.iso('a.iso') },
    },
    networks: { net0: { bridge: 'vmbr1', tag: 20 } },
    options: { serial0: 'socket', balloon: 0, startup: { order: 2, up: 30 } },
  };
  const { check, host } = await lab.converge({ one: vm });
  const listed = Object.fromEntries(check.changes.map(({ field, to }) => [field, to]));
  assert.deepEqual([listed.memory, listed.scsi0], [6144, 'local-lvm,size=32G,cache=none,discard=on']);
  assert.deepEqual([check.host.one.result.exists, check.host.one.result.address], [false, '(known after apply)']);

  const config = await lab.config(100);
  const { macs, uuid, ...result } = host.one.result;
  assert.deepEqual(macs, check.host.one.result.macs);
  assert.equal(config.net0, `virtio=${macs.net0},bridge=vmbr1,tag=20`);
  assert.equal(config.smbios1, `uuid=${uuid}`);
  assert.equal(config.tags, 'a;ichor-lab;talos');
  assert.equal(config.description.trimEnd(), 'café, 100% a=b\nsecond line');
  assert.match(config.scsi0, /^local-lvm:vm-100-disk-\d,cache=none,discard=on,size=32G$/);
  assert.match(config.scsi1, /size=1536M/);
  assert.match(config.efidisk0, /efitype=4m,pre-enrolled-keys=0/);
  assert.match(config.tpmstate0, /version=v2.0/);
  assert.deepEqual([result.vmid, result.node, result.status, result.address], [100, 'pve', 'running', null]);

  // The same VM in other words, with fields left out.
  const disks = { scsi0: { size: 32, ssd: false }, scsi1: { size: '1.5GB', cache: 'none' } };
  await lab.assertSettled({ one: { vmid: 100, memory: 6144, sockets: 1, tags: 'a talos', pool: 'k8s', disks } });
});

test('a stopped VM is changed field by field, and keeps its disks and its MAC', async (t) => {
  const lab = await startLab(t, { pve: 8 });
  const base = { vmid: 100, state: 'stopped' };
  const disks = {
    scsi0: disk(8, { ssd: true }),
    scsi1: disk(4),
    scsi2: disk(1),
    ide2: { iso: await lab.iso('a.iso') },
  };
  await lab.run({
    one: { ...base, cpu: 'host,flags=+aes', vga: 'qxl', disks, networks: { net0: { tag: 5 }, net1: {} } },
  });
  await lab.set(100, { net0: 'virtio=BC:24:11:00:00:01,bridge=vmbr0,tag=5,firewall=1' });
  await lab.api('POST', '/pools', { poolid: 'k8s' });
  const before = await lab.config(100);

  const vms = {
    one: {
      ...base,
      cpu: 'x86-64-v3',
      vga: null,
      pool: 'k8s',
      protection: true,
      boot: ['scsi3', 'scsi0'],
      disks: {
        scsi0: { size: '10G', cache: 'writeback' },
        scsi1: { storage: 'vmstore', size: 6 },
        scsi2: null,
        scsi3: disk(2),
        ide2: { iso: await lab.iso('b.iso') },
      },
      networks: { net0: { bridge: 'vmbr1', tag: null }, net1: null },
    },
  };
  const run = await lab.converge(vms);
  assert.ok(run.changes.every(({ risk }) => risk === 'safe'));
  const config = await lab.config(100);
  assert.equal(config.cpu, 'x86-64-v3,flags=+aes');
  assert.equal(config.scsi0, `${before.scsi0.split(',')[0]},cache=writeback,size=10G,ssd=1`);
  assert.match(config.scsi1, /^vmstore:.*size=6G/);
  assert.equal(config.unused0, before.scsi2.split(',')[0]);
  assert.match(config.ide2, /^local:iso\/b.iso/);
  assert.equal(config.net0, 'virtio=BC:24:11:00:00:01,bridge=vmbr1,firewall=1');
  assert.deepEqual([config.vga, config.net1, config.boot], [undefined, undefined, 'order=scsi3;scsi0']);
  await lab.assertSettled(vms);
});

test('a running VM takes what is safe, and the rest is not written until a restart is allowed', async (t) => {
  const lab = await startLab(t);
  const scsi0 = await lab.bootDisk();
  const base = { ...BOOTABLE, vmid: 100, boot: ['scsi0'] };
  const disks = { scsi0, scsi1: disk(1), ide2: { iso: await lab.iso('a.iso') } };
  await lab.run({ one: { ...base, memory: 2048, disks, networks: { net0: {} } } });

  const vms = {
    one: {
      ...base,
      memory: 4096,
      onboot: true,
      disks: {
        scsi0: { size: 24, ssd: true, backup: false },
        scsi1: null,
        scsi2: disk(1),
        ide2: { iso: await lab.iso('b.iso') },
      },
      networks: { net0: { bridge: 'vmbr1', mtu: 1400 } },
    },
  };
  const held = await lab.run(vms, [], { exit: 3 });
  assert.deepEqual(risksOf(held), [
    'ide2.iso safe',
    'memory restart held',
    'net0.bridge safe',
    'net0.mtu restart held',
    'onboot safe',
    'scsi0.backup safe',
    'scsi0.size safe',
    'scsi0.ssd restart held',
    'scsi1 restart held',
    'scsi2 safe',
  ]);
  assert.ok(held.changes.every(({ risk, machine }) => (risk === 'restart') === (machine === 'one')));
  assert.deepEqual(await lab.pending(100), []);
  assert.ok(!held.writes.some(({ path }) => path.includes('/status/')));

  const run = await lab.converge(vms, ['--allow', 'restart']);
  const power = run.writes.map(({ path }) => /status\/(\w+)/.exec(path)?.[1]).filter(Boolean);
  assert.deepEqual(power, ['shutdown', 'start']);
  const config = await lab.config(100);
  assert.deepEqual([Number(config.memory), config.scsi1, config.boot], [4096, undefined, 'order=scsi0']);
  assert.deepEqual([await lab.pending(100), await lab.status(100)], [[], 'running']);
  assert.deepEqual(
    (await lab.sandbox.volumeEvents()).filter(({ event }) => event === 'freed'),
    [],
  );
});

test('an owed restart is seen, and a pending value that contradicts the playbook is dropped', async (t) => {
  const lab = await startLab(t);
  const vm = { ...BOOTABLE, vmid: 100, cores: 2, disks: { scsi0: await lab.bootDisk() } };
  await lab.run({ one: vm });
  const { scsi0 } = await lab.config(100);
  await lab.set(100, { memory: 4096, cores: 1, vga: 'qxl' });
  // The boot disk cannot be unplugged, so its blank replacement waits for the next start.
  await assert.rejects(lab.set(100, { scsi0: 'local-lvm:20' }), /hotplug problem/);

  const run = await lab.run({ one: { ...vm, memory: 4096 } }, [], { exit: 3 });
  assert.deepEqual(risksOf(run), ['cores (pending) safe', 'memory restart held', 'scsi0 (pending) safe']);
  assert.match(run.changes.find(({ held }) => held).note, /a restart is owed; .* pending vga/);
  await lab.run({ one: { ...vm, memory: 4096 } }, ['--allow', 'restart']);
  const config = await lab.config(100);
  assert.deepEqual([Number(config.memory), config.cores, config.scsi0], [4096, 2, scsi0]);
});

test('stopping needs consent, and a guest that ignores it keeps running until force_stop', async (t) => {
  const lab = await startLab(t);
  await lab.run({ one: { vmid: 100 } });
  const stop = { vmid: 100, state: 'stopped', shutdown_timeout: 1 };
  const failed = await lab.run({ one: stop }, ['--allow', 'restart'], { exit: 2 });
  assert.match(failed.errors[0], /did not shut down within 1 s.*force_stop/);
  assert.equal(await lab.status(100), 'running');

  const { changes } = await lab.converge({ one: { ...stop, force_stop: true } }, ['--allow', 'restart']);
  assert.deepEqual([changes[0].risk, changes[0].staysDown, await lab.status(100)], ['restart', true, 'stopped']);
});

test('what cannot be done in place is refused, unless it is ignored', async (t) => {
  const lab = await startLab(t);
  const disks = { scsi0: disk(8), efidisk0: { storage: 'local-lvm' }, ide2: { iso: 'none' } };
  const vm = { state: 'stopped', memory: 1024, protection: true, disks, networks: { net0: {} } };
  await lab.run({ shrink: vm, efi: vm, cd: vm, guarded: vm, boot: vm, bridge: vm });
  await lab.assertRefused({
    shrink: [{ ...vm, memory: 2048, disks: { scsi0: { size: 4 } } }, /is 8G, and a disk cannot shrink to 4G/],
    efi: [{ ...vm, disks: { efidisk0: { 'pre-enrolled-keys': true } } }, /was fixed when the disk was made/],
    cd: [{ ...vm, disks: { ide2: disk(1) } }, /ide2 .* holds a CD drive/],
    guarded: [{ ...vm, disks: { scsi0: null } }, /is protected/],
    boot: [{ ...vm, boot: ['scsi5'] }, /boot names scsi5/],
    bridge: [{ ...vm, networks: { net0: { bridge: 'vmbr9' } } }, /no bridge vmbr9/],
  });
  await lab.assertSettled({
    shrink: { ...vm, memory: 2048, disks: { scsi0: { size: 4 } }, ignore_changes: ['memory', 'disks.scsi0.size'] },
    bridge: { ...vm, networks: { net0: { bridge: 'vmbr1' }, net1: {} }, ignore_changes: ['networks'] },
  });
});

test('bad input and missing things are reported before any VM is made', async (t) => {
  const lab = await startLab(t);
  const mistakes = {
    comma: [{ networks: { net0: { bridge: 'vmbr0,link_down=1' } } }, /not the name of a bridge/],
    iso: [{ disks: { ide2: { iso: 'local:iso/a.iso,media=disk' } } }, /without a comma/],
    serial: [{ disks: { scsi0: disk(1, { serial: 'a,ro=1' }) } }, /up to 20 letters/],
    flags: [{ cpu: { cputype: 'host,hidden=1' } }, /comma/],
    deleting: [{ options: { delete: 'unused0' } }, /not a setting/],
    slot: [{ options: { scsi0: 'local-lvm:1' } }, /its own parameter/],
    uuid: [{ options: { smbios1: 'uuid=00000000-0000-0000-0000-000000000000' } }, /ownership mark/],
    twice: [{ memory: 512, options: { memory: 1024 } }, /also set/],
    ignored: [{ ignore_changes: ['netwroks'] }, /nothing that is compared/],
    address: [{ cloud_init: { ipconfig0: 'ip=192.0.2.1' } }, /ip=192.0.2.11\/24/],
    key: [{ cloud_init: { ssh_keys: '~/.ssh/id.pub' } }, /text of public keys/],
    gateway: [{ cloud_init: { ipconfig0: 'ip=dhcp,gw=192.0.2.1' } }, /gateway goes with a static address/],
    misspelt: [{ options: { serail0: 'socket' } }, /did you mean serial0/],
    ssd: [{ disks: { virtio0: disk(1, { ssd: true }) } }, /virtio0 does not take ssd/],
  };
  const vms = Object.fromEntries(Object.entries(mistakes).map(([name, [vm]]) => [name, vm]));
  const lines = (await lab.run(vms, [], { exit: 1 })).stderr.split('\n');
  for (const [name, [, message]] of Object.entries(mistakes)) {
    assert.match(lines.find((line) => line.endsWith(`(for ${name})`)) ?? name, message);
  }

  await lab.assertRefused({
    sizeless: [{ disks: { scsi0: { storage: 'local-lvm' } } }, /needs a size/],
    storage: [{ disks: { scsi0: { storage: 'local-lvn', size: 1 } } }, /does not exist.*did you mean local-lvm/],
    content: [{ disks: { scsi0: { storage: 'local', size: 1 } } }, /does not take images/],
    missing: [{ disks: { ide2: { iso: 'local:iso/none.iso' } } }, /none.iso does not exist/],
    pool: [{ pool: 'none' }, /pool none does not exist/],
    gpu: [{ hostpci: { hostpci0: { mapping: 'gpu' } } }, /lacks Mapping.Use/],
    node: [{ node: 'pve9' }, /no node pve9/],
  });
  const run = await lab.run({ good: {}, first: { vmid: 200 }, second: { vmid: 200 } }, [], { exit: 2 });
  assert.match(run.errors[0], /first and second both want the id 200/);
  assert.deepEqual([run.host.good.status, run.writes], ['deferred', []]);

  lab.before = [{ 'ensure-iso': { url: 'http://127.0.0.1:1/later.iso' } }];
  const withIso = (name) => ({ disks: { ide2: { iso: `local:iso/${name}.iso` } } });
  const { output } = await lab.run({ later: withIso('later'), never: withIso('never') }, ['--check']);
  assert.deepEqual([...new Set(output.match(/\w+\.iso does not exist/g))], ['never.iso does not exist']);
});

test('a run that sets one field and fails on another reports the one', async (t) => {
  const lab = await startLab(t);
  const vm = (onboot, size) => ({ one: { vmid: 100, state: 'present', onboot, disks: { scsi0: disk(size) } } });
  await lab.run(vm(false, '8G'));
  await lab.sandbox.fault({ path: /\/resize$/, status: 500, message: 'lvextend failed' });

  const failed = await lab.run(vm(true, '16G'), [], { exit: 2 });
  assert.match(failed.host.one.error, /lvextend failed/);
  assert.equal((await lab.config(100)).onboot, 1);
  assert.deepEqual(risksOf(failed.host.one), ['onboot safe']);
  assert.deepEqual(risksOf(failed), ['onboot safe']);
});
