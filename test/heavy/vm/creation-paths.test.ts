import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { vmParams } from '../../../tasks/proxmox/vm/params/vm.ts';
import { KEY, startLab } from '../../vm/lab.ts';

const seed = Number(process.env.ICHOR_TEST_SEED ?? 1);

/** A parameter, its value, and how Proxmox then shows the key. This knows nothing of ichor's own comparison. */
const EFFECTS = [
  ['memory', '3G', 'memory', /^3072$/],
  ['cores', 3, 'cores', /^3$/],
  ['sockets', 2, 'sockets', /^2$/],
  ['cpu', 'x86-64-v3', 'cpu', /x86-64-v3$/],
  ['machine', 'q35', 'machine', /q35$/],
  ['bios', 'ovmf', 'bios', /^ovmf$/],
  ['scsihw', 'virtio-scsi-single', 'scsihw', /single$/],
  ['vga', 'qxl', 'vga', /qxl$/],
  ['agent', true, 'agent', /^(enabled=)?1/],
  ['onboot', true, 'onboot', /^1$/],
  ['protection', true, 'protection', /^1$/],
  ['boot', ['net0', 'scsi0'], 'boot', /^order=net0;scsi0$/],
  ['pool', 'tank', 'pool', /^tank$/],
  ['tags', ['web'], 'tags', /(^|;)web/],
  ['description', 'Notes', 'description', /^Notes\s*$/],
  ['state', 'stopped', 'status', /^stopped$/],
  ['options.tablet', false, 'tablet', /^0$/],
  ['options.ostype', 'other', 'ostype', /^other$/],
  ['hostpci.hostpci0', { mapping: 'gpu', rombar: false }, 'hostpci0', /mapping=gpu.*rombar=0/],
  ['disks.scsi0.cache', 'writeback', 'scsi0', /cache=writeback/],
  ['disks.scsi0.aio', 'threads', 'scsi0', /aio=threads/],
  ['disks.scsi0.discard', false, 'scsi0', /^(?!.*discard=on)/],
  ['disks.scsi0.ssd', true, 'scsi0', /ssd=1/],
  ['disks.scsi0.backup', false, 'scsi0', /backup=0/],
  ['disks.scsi0.replicate', false, 'scsi0', /replicate=0/],
  ['disks.scsi0.serial', 'one', 'scsi0', /serial=one/],
  ['disks.scsi0.mbps_rd', 12.5, 'scsi0', /mbps_rd=12.5/],
  ['disks.scsi0.iops_wr', 100, 'scsi0', /iops_wr=100/],
  ['disks.scsi0.format', 'qcow2', 'scsi0', /^[^,]*\.qcow2/],
  [
    'disks.virtio1',
    { storage: 'vmstore', size: 2, format: 'vmdk', ro: true, iothread: true },
    'virtio1',
    /vmdk,iothread=1,ro=1,size=2G/,
  ],
  ['disks.efidisk0', { storage: 'vmstore', efitype: '2m' }, 'efidisk0', /^vmstore:.*efitype=2m/],
  ['disks.tpmstate0', { storage: 'local-lvm', version: 'v1.2' }, 'tpmstate0', /^local-lvm:.*version=v1.2/],
  ['disks.sata2.iso', 'local:iso/a.iso', 'sata2', /^local:iso\/a.iso,media=cdrom/],
  ['networks.net0.model', 'e1000', 'net0', /^e1000=/],
  ['networks.net0.bridge', 'vmbr1', 'net0', /bridge=vmbr1/],
  ['networks.net0.firewall', true, 'net0', /firewall=1/],
  ['networks.net0.link_down', true, 'net0', /link_down=1/],
  ['networks.net0.queues', 2, 'net0', /queues=2/],
  ['networks.net0.rate', 10, 'net0', /rate=10/],
  ['networks.net1', { bridge: 'vmbr0', tag: 20, mtu: 1400 }, 'net1', /mtu=1400,tag=20/],
  ['cloud_init.user', 'ops', 'ciuser', /^ops$/],
  ['cloud_init.password', 'guest-password', 'cipassword', /./],
  ['cloud_init.ssh_keys', [KEY], 'sshkeys', /^ssh-ed25519/],
  ['cloud_init.ipconfig0', 'ip6=auto', 'ipconfig0', /^ip6=auto$/],
  ['cloud_init.nameserver', '192.0.2.1', 'nameserver', /^192.0.2.1$/],
  ['cloud_init.searchdomain', 'example.test', 'searchdomain', /^example.test$/],
  ['cloud_init.upgrade', false, 'ciupgrade', /^0$/],
];

const NO_SETTINGS =
  /^(name|vmid|node|migrate|placement|(full_)?clone|ignore_.*|address.*|shutdown_timeout|force_stop)$/;

test('each parameter that is a setting has its effect listed here', () => {
  const settings = Object.keys(vmParams.shape).filter((name) => !NO_SETTINGS.test(name));
  assert.deepEqual(new Set(EFFECTS.map(([path]) => path.split('.')[0])), new Set(settings));
});

function declared(start, effects) {
  const vm = structuredClone({ ...start, networks: { net0: {} }, address_timeout: 0 });
  for (const [path, value] of effects) {
    const keys = path.split('.');
    keys.slice(0, -1).reduce((at, key) => Object.assign(at, { [key]: at[key] ?? {} })[key], vm)[keys.at(-1)] = value;
  }
  return vm;
}

test(`each takes effect on each path of creation (seed ${seed})`, async (t) => {
  const lab = await startLab(t, { nodes: 2 });
  await lab.iso('a.iso');
  await lab.api('POST', '/pools', { poolid: 'tank' });
  await lab.api('POST', '/cluster/mapping/pci', { id: 'gpu', map: ['node=pve,path=0000:01:00.0,id=10de:2684'] });
  await lab.api('PUT', '/access/roles/Guide', { privs: 'Mapping.Use', append: 1 });
  const image = await lab.cloudImage();
  const import_from = await lab.store('import', 'cloud.qcow2', image);
  lab.before = [
    { 'ensure-template': { name: 'raw', vmid: 9000, storage: 'local-lvm', ...image } },
    { 'ensure-template': { name: 'files', vmid: 9001, storage: 'vmstore', ...image } },
  ];
  const scsi0 = { storage: 'vmstore', size: '12G' };
  const paths = {
    empty: { disks: { scsi0 } },
    imported: { disks: { scsi0: { ...scsi0, import_from } } },
    full: { clone: 'raw', disks: { scsi0 } },
    alike: { clone: 'files', disks: { scsi0 } },
    linked: { clone: 'files', full_clone: false, disks: { scsi0 } },
  };
  const subsets = [EFFECTS, ...fc.sample(fc.subarray(EFFECTS), { seed, numRuns: 3, unbiased: true })];
  const cases = Object.entries(paths).flatMap(([path, start]) =>
    subsets.map((effects, n) => ({ name: `${path}-${n}`, start, effects })),
  );
  // Only one VM at a time can run with the device.
  const vmOf = ({ start, effects }, n) => ({
    ...(effects.some(([path]) => path.startsWith('hostpci')) && { state: 'stopped' }),
    ...declared(start, effects),
    vmid: 100 + n,
  });
  const vms = Object.fromEntries(cases.map((one, n) => [one.name, vmOf(one, n)]));

  // Whatever is under way at this call is finished by the next run, which is a path of its own.
  await lab.sandbox.killAt({ method: 'POST', path: /\/clone$/, nth: 2, when: 'after' }, () => lab.start(vms));
  await lab.run(vms);
  const guests = await lab.guests();
  for (const [n, { name, effects }] of cases.entries()) {
    const { pool } = guests.find(({ vmid }) => vmid === 100 + n);
    const shown = { ...(await lab.config(100 + n)), pool, status: await lab.status(100 + n) };
    assert.match(shown.scsi0, /^vmstore:.*size=12G/, name);
    for (const [path, , key, pattern] of effects) assert.match(String(shown[key] ?? ''), pattern, `${name}: ${path}`);
  }
  await lab.assertSettled(vms);
});
