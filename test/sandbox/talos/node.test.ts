import assert from 'node:assert/strict';
import { test } from 'node:test';
import { atEnd, thisFile } from '../../support/cleanup.ts';
import { EXTENSIONS, medium, startLab, until, vm, WITH_AGENT } from '../guests/lab.ts';
import { clientOf, config, file, OS_DISK, server } from './talosctl.ts';

const lab = await startLab();
const talos = clientOf(lab);
atEnd(thisFile, () => lab.close());

const stuck = (name) => until(`${name} to fail`, async () => (await lab.guest(name)).problem);
const historyOf = async (name, event) =>
  (await lab.history()).events.filter((each) => each.guest === name && each.event === event);

async function install(name, edit, hardware = vm(name)) {
  const address = await lab.boot(hardware);
  await talos.ok(address, 'apply-config', '--insecure', '-f', file(config('controlplane', name, edit)));
  return address;
}

test('a node in maintenance calls itself ready, shows its hardware, and refuses the rest', async () => {
  const address = await lab.boot(vm('new'));
  const { machine } = await talos.get(address, 'machinestatus', '--insecure');
  assert.deepEqual([machine.stage, machine.status.ready], ['maintenance', true]);
  const disks = await talos.get(address, 'disks', '--insecure');
  assert.deepEqual(Object.keys(disks), ['loop0', 'sda', 'sdb', 'sr0']);
  assert.deepEqual(disks.sdb.symlinks, [OS_DISK]);
  await talos.refused(/API is not implemented in maintenance mode/, address, 'version', '--insecure');
  await talos.refused(/not authorized/, address, 'get', 'mc', 'v1alpha1', '--insecure');
  await talos.refused(/certificate signed by unknown authority/, address, 'get', 'machinestatus');

  const apply = ['apply-config', '--insecure', '-f'];
  await talos.refused(/failed to parse config/, address, ...apply, file('machine: ['));
  const tooNew = config('worker', 'new', (main) => Object.assign(main.machine.kubelet, { image: 'kubelet:v1.36.0' }));
  await talos.refused(/validation failed[\s\S]*1.36.0 is too new/, address, ...apply, file(tooNew));
  const dry = await talos.ok(address, ...apply, file(config('worker', 'new')), '--dry-run');
  assert.match(dry.stderr, /does not have a config yet/);
  assert.deepEqual(lab.requests().at(-1), {
    service: 'talos',
    method: 'ApplyConfiguration',
    path: address,
    write: false,
  });
  assert.equal((await lab.guest('new')).phase, 'maintenance');
});

test('the API is down while a node installs, and it then boots for ever without a bootstrap', async () => {
  await lab.control('/timing', { talosInstall: 600_000 });
  const slow = await install('slow');
  await lab.control('/timing', { talosInstall: 0 });
  await talos.refused(/connection refused/, slow, 'get', 'machinestatus', '--insecure');
  assert.equal((await lab.guest('slow')).agent, false);

  const address = await install('good');
  assert.equal((await lab.reaches('good', { phase: 'up' })).systemDisk, 'scsi0');
  const { machine } = await talos.get(address, 'machinestatus');
  assert.deepEqual([machine.stage, machine.status.ready], ['booting', false]);
  const extensions = Object.values(await talos.get(address, 'extensions')).map(({ metadata }) => metadata);
  assert.deepEqual(
    extensions.map(({ name }) => name),
    [...EXTENSIONS, 'schematic'],
  );
  assert.equal(extensions.at(-1).version, WITH_AGENT);
  await talos.refused(/certificate required|broken pipe|connection reset|EOF/, address, 'get', 'disks', '--insecure');
});

test("talosctl's defaults install on the data disk, lose the extensions, and fail at the first cold boot", async () => {
  await install('careless', (main) =>
    Object.assign(main.machine.install, { disk: '/dev/sda', image: 'ghcr.io/siderolabs/installer:v1.12.6' }),
  );
  const { systemDisk, extensions, agent, version } = await lab.reaches('careless', { phase: 'up' });
  assert.deepEqual([systemDisk, extensions, agent, version], ['scsi1', [], false, 'v1.12.6']);
  await lab.control('/guests/power-off', { guest: 'careless' });
  await lab.control('/guests/power-on', vm('careless'));
  assert.match(await stuck('careless'), /halt_if_installed/);
});

test('a missing disk or installer is accepted, and shows only as silence', async () => {
  await install('diskless', (main) => Object.assign(main.machine.install, { disk: '/dev/vda' }));
  assert.match(await stuck('diskless'), /\/dev\/vda does not exist/);
  await install('unposted', (main) =>
    Object.assign(main.machine.install, { image: `f.example/installer/${'0'.repeat(64)}:v1.12.1` }),
  );
  assert.match(await stuck('unposted'), /failed to pull/);
});

test('a static address exists only after the apply, and the data disk is formatted once', async () => {
  const mac = 'bc:24:11:00:00:01';
  const hardware = vm('static', { nics: [{ mac }] });
  const match = `'${OS_DISK.replace(/0$/, '1')}' in disk.symlinks && !system_disk && disk.size > 10u * GiB`;
  const documents = [
    { kind: 'LinkAliasConfig', name: 'net0', selector: { match: `mac(link.permanent_addr) == "${mac}"` } },
    { kind: 'LinkConfig', name: 'net0', addresses: [{ address: '192.0.2.21/24' }] },
    { kind: 'UserVolumeConfig', name: 'data', provisioning: { diskSelector: { match }, minSize: '1GiB' } },
  ];
  assert.match(await install('static', (_, others) => others.push(...documents), hardware), /^198\.19\./);
  const { addresses, mounts } = await lab.reaches('static', { phase: 'up' });
  assert.deepEqual([addresses, mounts], [['192.0.2.21'], [{ mountpoint: '/var/mnt/data', slot: 'scsi1' }]]);
  await lab.control('/guests/power-off', { guest: 'static' });
  await lab.boot(hardware, 'up');
  assert.equal((await talos.get('192.0.2.21', 'volumestatus', 'u-data'))['u-data'].phase, 'ready');
  assert.equal((await historyOf('static', 'format')).length, 1);
});

test('apply-config diffs, changes live, refuses, tries, stages and reboots', async () => {
  const original = config('controlplane', 'live');
  const address = await lab.boot(server('live', '192.0.2.22', original), 'up');
  const { bootId } = await lab.guest('live');
  const apply = async (text, ...flags) => (await talos.ok(address, 'apply-config', '-f', file(text), ...flags)).stderr;
  const active = () => lab.control('/talos/config', { guest: 'live' });
  const live = config('controlplane', 'live', (main) =>
    Object.assign(main.machine, { sysctls: { 'vm.swappiness': '1' } }),
  );
  const cold = config('controlplane', 'live', (main) =>
    Object.assign(main.machine, { token: 'abcdef.0123456789abcdef' }),
  );

  assert.equal((await talos.get(address, 'mc', 'v1alpha1')).v1alpha1, original);
  assert.match(await apply(`# a comment\n${original}`, '--dry-run'), /without a reboot[\s\S]*No changes\./);
  assert.match(await apply(cold, '--dry-run'), /with a reboot[\s\S]*--- a[\s\S]*\+ +token: abcdef/);
  await talos.refused(/immediate mode[\s\S]*abcdef/, address, 'apply-config', '-f', file(cold), '--mode=no-reboot');

  await apply(live, '--mode=try', '--timeout=1ms');
  await until('the try to end', async () => (await active()) === original);
  await apply(live);
  await apply(cold, '--mode=staged');
  assert.deepEqual([await active(), (await lab.guest('live')).bootId], [live, bootId]);

  assert.match(await apply(cold), /Applied configuration with a reboot/);
  await until('the reboot', async () => (await active()) === cold);
  assert.notEqual((await lab.guest('live')).bootId, bootId);
});

test('certificates name only what the config names, and only control planes forward', async () => {
  const nics = [{ address: '192.0.2.23/24', publicAddress: '192.0.2.123' }];
  const address = await lab.boot(server('front', '', config('controlplane', 'front'), { nics }), 'up');
  const worker = await lab.boot(server('back', '192.0.2.24', config('worker', 'back')), 'up');
  const via = (endpoint, node, ...args) => talos.run(['-e', endpoint, '-n', node, ...args]);
  await talos.refused(/certificate is valid for 192.0.2.23, not 192.0.2.123/, '192.0.2.123', 'version');
  assert.match((await via(address, worker, 'get', 'hostname')).stdout, /192.0.2.24 .* back/);
  assert.match((await via(worker, address, 'version')).stderr, /no request forwarding/);
  assert.match((await via(address, `${worker}:50000`, 'version')).stderr, /invalid target/);
  const partial = await via(address, `${worker},192.0.2.99`, 'service');
  assert.ok(partial.ok);
  assert.match(partial.stderr, /WARNING[\s\S]*192.0.2.99: rpc error: code = Unavailable/);
  await talos.refused(/can only be performed on a control plane/, worker, 'bootstrap');
  await talos.refused(/kubeconfig is only available on control plane/, worker, 'kubeconfig', '-');
});

test('user data configures a node again after a reset, and is ignored by metal', async () => {
  const address = await lab.boot(server('cloud', '192.0.2.25', config('controlplane', 'cloud')), 'up');
  const { bootId } = await lab.guest('cloud');
  await talos.ok(
    address,
    'reset',
    '--graceful=false',
    '--reboot',
    '--system-labels-to-wipe=STATE,EPHEMERAL',
    '--wait=false',
  );
  await until('the reset', async () => (await lab.guest('cloud')).bootId !== bootId);
  await lab.reaches('cloud', { phase: 'up' });

  assert.equal(await lab.boot(server('bare', '192.0.2.26', '#cloud-config\n')), '192.0.2.26');
  const drives = [{ slot: 'scsi0', medium: medium({ form: 'disk' }) }];
  assert.match(await lab.boot(server('metal', '192.0.2.27', config('worker', 'metal'), { drives })), /^198\.19\./);
  await lab.control('/guests/power-on', server('junk', '192.0.2.28', 'machine: 1'));
  assert.match(await stuck('junk'), /failed to load config/);
});

test('injected faults strike before or after a call', async () => {
  const address = await lab.boot(vm('faulty'));
  const apply = ['apply-config', '--insecure', '-f', file(config('controlplane', 'faulty'))];
  await lab.control('/faults/add', { service: 'talos', write: true, status: 14, message: 'not now' });
  await talos.refused(/Unavailable desc = not now/, address, ...apply);
  assert.equal((await lab.guest('faulty')).phase, 'maintenance');
  await lab.control('/faults/add', { service: 'talos', write: true, action: 'drop', when: 'after' });
  await talos.refused(/Unavailable/, address, ...apply);
  await lab.reaches('faulty', { phase: 'up' });
});
