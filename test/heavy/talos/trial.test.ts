import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { thisFile } from '../../support/cleanup.ts';
import { expectExit, writeFiles } from '../../support/ichor.ts';
import { buildSite } from '../../support/site.ts';

const site = await buildSite(thisFile, { workers: { 'worker-01': { vmid: 400 } } });
const NODES = ['talos-01', 'talos-02', 'talos-03', 'worker-01'];
const ONLY = ['--tags', 'apply-talos-config'];
/** For runs that fail whatever the time, so that they do so soon. */
const IMPATIENT = ['-e', 'talos_timeout=12'];

const document = (kind, fields) => ({ apiVersion: 'v1alpha1', kind, ...fields });
const block = document('NetworkDefaultActionConfig', { ingress: 'block' });
const open = (name, ports) =>
  document('NetworkRuleConfig', {
    name,
    portSelector: { protocol: 'tcp', ports },
    ingress: [{ subnet: '198.18.0.0/15' }],
  });
const apiServer = (extraArgs) => ({ cluster: { apiServer: { extraArgs } } });
const configs = () => Promise.all(NODES.map((name) => site.configOf(name)));
const eventsOf = async (...names) => (await site.history()).events.filter(({ event }) => names.includes(event));
const deliveries = async () => (await eventsOf('configure')).map(({ guest, mode }) => `${guest} ${mode}`);

async function edit(patches, host) {
  for (const vars of [...Object.values(site.controlplane), ...Object.values(site.workers)])
    delete vars.talos_patches_own;
  site.vars.talos_patches = host ? [] : patches;
  if (host) (site.controlplane[host] ?? site.workers[host]).talos_patches_own = patches;
  await site.forgetHistory();
}

/** Applies a harmful edit with consent. Gives what was delivered, once all is as it was. */
async function survive(reason, patches, host) {
  await edit(patches, host);
  const before = await configs();
  const run = expectExit(await site.run(...ONLY, ...IMPATIENT, '--allow', 'restart'), 2);
  assert.match(run.errors.join('\n'), reason);
  assert.match(run.errors.join('\n'), /was undone, and \S+ is as it was/);
  assert.deepEqual(await configs(), before);
  assert.ok((await site.history()).mostUnreachable.length <= 1);
  await site.assertUnharmed();
  await site.assertWhole();
  return deliveries();
}

test('only what is known to be harmless is safe', async () => {
  const cases = [
    [
      'safe',
      { machine: { nodeLabels: { a: 'b' }, certSANs: ['a.example.test'], sysctls: { 'vm.max_map_count': '262144' } } },
    ],
    ['in place', { machine: { sysctls: { 'net.ipv4.ip_forward': '0' } } }],
    ['in place', { cluster: { network: { cni: { name: 'none' } } } }],
    ['in place', { cluster: { controlPlane: { endpoint: 'https://192.0.2.99:6443' } } }],
    ['in place', document('WatchdogTimerConfig', { device: '/dev/watchdog0' })],
    ['in place', block],
    ['reboot', { cluster: { etcd: { extraArgs: { 'election-timeout': '5000' } } } }],
    ['reboot', { machine: { kernel: { modules: [{ name: 'nbd', parameters: ['nbds_max=4'] }] } } }],
  ];
  for (const [expected, patch] of cases) {
    await edit([patch]);
    const { changes } = expectExit(await site.run(...ONLY, '--check', '--limit', 'talos-02'), 0);
    const kinds = changes.map(({ risk, inPlace }) => (risk === 'safe' ? risk : inPlace ? 'in place' : 'reboot'));
    assert.deepEqual([...new Set(kinds)], [expected], JSON.stringify(patch));
  }
});

test('a firewall that locks everyone out is held, and with consent is taken back by the one worker that tried it', async () => {
  await edit([block]);
  assert.deepEqual(expectExit(await site.run(...ONLY), 3).writes, []);
  assert.deepEqual(await survive(/worker-01 does not answer/, [block]), ['worker-01 try']);
  assert.equal((await eventsOf('try-rolled-back')).length, 1);
});

test('a firewall is tried ahead of the reboot that comes with it', async () => {
  const patches = [block, { machine: { env: { A: 'b' } } }];
  assert.deepEqual(await survive(/talos-02 does not answer/, patches, 'talos-02'), ['talos-02 try']);
  assert.deepEqual(await eventsOf('reboot'), []);
});

test('a firewall that would part the members of etcd at their next restart is refused', async () => {
  await edit([block, open('apis', [6443, '50000-50001'])]);
  const run = expectExit(await site.run(...ONLY, '--allow', 'restart'), 2);
  assert.match(run.errors[0], /would close TCP port 2379, 2380 to talos-0/);
  assert.deepEqual(run.writes, []);
});

test('a bad API server flag passes on the worker, and stops at the first control plane, whose old pod lingers', async () => {
  await site.sandbox.control('/timing', { talosStop: 2000 });
  await edit([apiServer({ 'event-tll': '2h' })]);
  const run = expectExit(await site.run(...ONLY, ...IMPATIENT, '--allow', 'restart'), 2);
  await site.sandbox.control('/timing', { talosStop: 200 });
  assert.match(run.errors.join(), /its API server does not answer.*is as it was/);
  assert.deepEqual(await deliveries(), ['worker-01 try', 'worker-01 no-reboot', 'talos-01 try', 'talos-01 no-reboot']);
  assert.doesNotMatch(await site.configOf('talos-01'), /event-tll/);
  await site.assertWhole();
  await edit([]);
  await site.converge(...ONLY, '--allow', 'restart', '-e', 'talos_timeout=60');
});

test('a kubelet that exits, or that never gets its settings, has the former ones back', async () => {
  const kubelet = (settings) => [{ machine: { kubelet: settings } }];
  await survive(/kubelet does not come up/, kubelet({ extraArgs: { 'max-pod': '5' } }), 'worker-01');
  await survive(
    /does not pass machine.kubelet.extraConfig.maxPod on/,
    kubelet({ extraConfig: { maxPod: 5 } }),
    'worker-01',
  );
});

test('a route that leaves a node reachable from here, and from no other node, is undone', async () => {
  const routes = [{ network: '198.19.0.0/16', gateway: '198.18.9.9' }];
  const interfaces = [{ deviceSelector: { physical: true }, dhcp: true, routes }];
  await survive(/does not reach it/, [{ machine: { network: { interfaces } } }], 'worker-01');
  assert.deepEqual((await site.history()).mostUnreachable, ['worker-01']);
});

test('an endpoint at which nothing answers is undone', async () => {
  const patches = [{ cluster: { controlPlane: { endpoint: 'https://192.0.2.99:6443' } } }];
  assert.deepEqual(await survive(/its new endpoint \S+ does not answer/, patches), [
    'worker-01 try',
    'worker-01 no-reboot',
  ]);
});

test('a bad setting of etcd shows in a reboot, and is undone by another', async () => {
  const patches = [{ cluster: { etcd: { extraArgs: { 'election-timeout': 'long' } } } }];
  assert.deepEqual(await survive(/its etcd has no leader/, patches, 'talos-03'), [
    'talos-03 staged',
    'talos-03 staged',
  ]);
  assert.equal((await eventsOf('reboot')).length, 2);
});

test('one host name for all nodes is refused', async () => {
  await edit([document('HostnameConfig', { hostname: 'talos' })]);
  const run = expectExit(await site.run(...ONLY, '--allow', 'restart'), 2);
  assert.match(run.errors[0], /the same host name, talos/);
  assert.deepEqual(run.writes, []);
});

test('a bad patch is refused before a machine is made, started or replaced', async () => {
  const bad = [{ machine: { nodeLabel: { a: 'b' } } }];
  const refused = async (...flags) => {
    const run = expectExit(await site.run(...flags), 2);
    assert.match(run.errors[0], /unknown keys: machine.nodeLabel/);
    assert.match(run.tasks.find(({ status }) => status === 'failed').position.file, /hosts.yaml$/);
    assert.deepEqual(run.writes, []);
  };
  await edit([]);
  site.workers['worker-02'] = { vmid: 500, talos_patches_own: bad };
  await refused();
  delete site.workers['worker-02'];
  await edit(bad, 'worker-01');
  await refused('--replace', 'worker-01', '--allow', 'destroy=worker-01');
  await site.sandbox.api('POST', '/nodes/pve/qemu/400/status/stop');
  await refused();
  await edit([]);
  await site.converge();
});

test("a URL's password is in no output or plan, and a change of it alone is planned", async () => {
  const patches = (password) => [
    {
      machine: {
        registries: { mirrors: { 'docker.io': { endpoints: [`https://me:${password}@mirror.example.test`] } } },
        logging: {
          destinations: [{ endpoint: `tcp://${password}@192.0.2.9:514/?token=${password}`, format: 'json_lines' }],
        },
      },
    },
  ];
  const flags = [...ONLY, '--limit', 'worker-01', '--diff', '-vv'];
  for (const password of ['sesame1', 'sesame2']) {
    await edit(patches(password), 'worker-01');
    const saving = expectExit(await site.run(...flags, '--save-plan', 'plan.json'), 0);
    assert.ok(saving.changes.some(({ field }) => field === 'machine.registries.mirrors.docker.io.endpoints'));
    const applying = await site.converge(...flags, '--plan', 'plan.json');
    assert.ok((await site.configOf('worker-01')).includes(`me:${password}@`));
    assert.doesNotMatch(saving.output + applying.output + readFileSync(join(site.cwd, 'plan.json'), 'utf8'), /sesame/);
  }
});

test('a run that is killed during a trial is finished by the next, for good', async () => {
  await edit([{ machine: { sysctls: { 'vm.swappiness': '1' } } }], 'worker-01');
  const flags = [...ONLY, '--allow', 'restart'];
  await site.killAt({ method: 'ApplyConfiguration', when: 'after' }, ...flags, ...IMPATIENT);
  await site.converge(...flags, '-e', 'talos_timeout=60');
  assert.match(await site.talosctl('worker-01', 'get', 'mc', 'persistent', '-o', 'json'), /vm.swappiness/);
  await site.assertWhole();
});

test('good changes are tried and applied on one node after another, with no reboot', async () => {
  const firewall = [block, open('cluster', ['2379-2380', 6443, 10250, '50000-50001'])];
  await edit([
    ...firewall,
    apiServer({ 'event-ttl': '2h' }),
    { machine: { kubelet: { extraConfig: { maxPods: 50 } } } },
  ]);
  await site.converge('--allow', 'restart', '-e', 'talos_timeout=60');
  const order = ['worker-01', 'talos-01', 'talos-02', 'talos-03'];
  assert.deepEqual(
    await deliveries(),
    order.flatMap((name) => [`${name} try`, `${name} no-reboot`]),
  );
  assert.deepEqual(await eventsOf('reboot'), []);
  await site.assertUnharmed();
  await site.assertWhole();
  await site.assertUnchanged();
});

test('a static address that only the config gives is followed', async () => {
  const {
    addresses: [address],
  } = await site.guest('worker-01');
  const { tasks } = await site.converge('--tags', 'ensure-iso,ensure-vm', '--limit', 'worker-01');
  const resultOf = (name) => tasks.find(({ module }) => module === name).result;
  const params = {
    ...{ role: 'worker', address, ip: '198.18.0.77/15', installer: resultOf('ensure-iso').installer },
    control_planes: await Promise.all(NODES.slice(0, 3).map(async (name) => (await site.guest(name)).addresses[0])),
    install_disk: '/dev/disk/by-id/scsi-0QEMU_QEMU_HARDDISK_drive-scsi0',
  };
  writeFiles(site.cwd, {
    'own.yaml': [
      { hosts: 'worker-01', gather_facts: false, tasks: [{ 'apply-talos-config': { ...params, timeout: 60 } }] },
    ],
  });
  expectExit(await site.ichor(['run', 'own.yaml', '-i', 'inventory/site', '--allow', 'restart']), 0);
  assert.deepEqual((await site.guest('worker-01')).addresses, ['198.18.0.77']);
  await site.assertWhole();
});
