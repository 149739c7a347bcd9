import assert from 'node:assert/strict';
import { test } from 'node:test';
import { handedToken, listed, NO_LOGIN, project } from '../../proxmox/access/support.ts';
import { startSandbox } from '../../support/sandbox.ts';

const vm = (name, vmid, node, more) => ({
  'ensure-vm': {
    name,
    vmid,
    node,
    networks: { net0: { firewall: true } },
    shutdown_timeout: 1,
    force_stop: true,
    ...more,
  },
});
const VMS = [vm('db', 100, 'pve', { disks: { scsi0: { storage: 'local-lvm', size: 1 } } }), vm('web', 101, 'pve2')];
const underHa = ['db', 'web'].map((name) => ({ 'ensure-ha-resource': { name } }));
const DB = '/nodes/pve/qemu/100';
const GPU = { node: 'pve', path: '0000:01:00.0', id: '10de:2684' };
const NFS = { server: '192.0.2.5', export: '/srv' };
const named = (key, value) => (rows) => rows.find((row) => row[key] === value);

/** `find` picks the resource out of the list at `path`. `drift` and `byHand` are calls behind ichor's back. */
const KINDS = [
  {
    task: 'ensure-vm-firewall',
    args: {
      name: 'db',
      policy_in: 'REJECT',
      rules: [
        { proto: 'tcp', dport: [80, 443], comment: 'a, b=c' },
        { macro: 'ssh', source: '192.0.2.7/32' },
      ],
    },
    path: `${DB}/firewall/rules`,
    find: (rules) => (rules.length > 0 ? rules.map(({ dport, macro, enable }) => [dport ?? macro, enable]) : undefined),
    made: [
      ['80,443', 1],
      ['SSH', 1],
    ],
    drift: [
      ['PUT', `${DB}/firewall/rules/1`, { enable: 0 }],
      ['POST', `${DB}/firewall/rules`, { type: 'in', action: 'DROP', enable: 1 }],
    ],
    byHand: [['POST', `${DB}/firewall/rules`, { type: 'in', action: 'ACCEPT', enable: 1, macro: 'SSH' }]],
  },
  {
    task: 'ensure-firewall-group',
    args: { name: 'web', rules: [{ proto: 'tcp', dport: 443 }], comment: 'For the web' },
    path: '/cluster/firewall/groups',
    find: named('group', 'web'),
    drift: [['DELETE', '/cluster/firewall/groups/web/0']],
    byHand: [['POST', '/cluster/firewall/groups', { group: 'web' }]],
  },
  {
    task: 'ensure-ipset',
    args: { name: 'admins', addresses: ['192.0.2.0/28', '198.51.100.7/32', '!192.0.2.3'] },
    path: '/cluster/firewall/ipset',
    find: named('name', 'admins'),
    drift: [['POST', '/cluster/firewall/ipset/admins', { cidr: '203.0.113.0/24' }]],
    byHand: [['POST', '/cluster/firewall/ipset', { name: 'admins' }]],
  },
  ...[8, 9].map((pve) => ({
    pve,
    task: 'ensure-ha-resource',
    args: { name: 'db', max_restart: 3 },
    path: '/cluster/ha/resources',
    find: named('sid', 'vm:100'),
    drift: [['PUT', '/cluster/ha/resources/vm:100', { max_restart: 1 }]],
    byHand: [['POST', '/cluster/ha/resources', { sid: 'vm:100' }]],
  })),
  {
    task: 'ensure-ha-rule',
    losesNothing: true,
    before: underHa,
    args: { name: 'apart', vms: ['db', 'web'], keep: 'apart' },
    path: '/cluster/ha/rules',
    find: named('rule', 'apart'),
    drift: [['PUT', '/cluster/ha/rules/apart', { type: 'resource-affinity', disable: 1 }]],
    byHand: [
      [
        'POST',
        '/cluster/ha/rules',
        { rule: 'apart', type: 'resource-affinity', affinity: 'negative', resources: 'vm:100,vm:101' },
      ],
    ],
  },
  {
    pve: 8,
    task: 'ensure-ha-rule',
    losesNothing: true,
    before: underHa,
    args: { name: 'near', vms: ['db'], nodes: { pve: 2, pve2: 1 } },
    path: '/cluster/ha/groups',
    find: named('group', 'near'),
    drift: [['PUT', '/cluster/ha/groups/near', { nodes: 'pve' }]],
    byHand: [['POST', '/cluster/ha/groups', { group: 'near', nodes: 'pve' }]],
  },
  {
    task: 'ensure-backup-job',
    args: { name: 'nightly', schedule: '02:30', storage: 'local', vms: ['db', 'web'], keep: { daily: 7 } },
    path: '/cluster/backup',
    find: named('id', 'nightly'),
    drift: [['PUT', '/cluster/backup/nightly', { vmid: '100', enabled: 0 }]],
    byHand: [
      [
        'POST',
        '/cluster/backup',
        { id: 'nightly', schedule: '03:00', storage: 'local', vmid: '100', 'prune-backups': 'keep-daily=3' },
      ],
    ],
  },
  {
    task: 'ensure-storage',
    args: { name: 'nas', type: 'nfs', content: ['backup', 'iso'], nodes: ['pve'], options: NFS },
    path: '/storage',
    find: named('storage', 'nas'),
    drift: [['PUT', '/storage/nas', { content: 'backup' }]],
    byHand: [['POST', '/storage', { storage: 'nas', type: 'nfs', content: 'iso', ...NFS }]],
  },
  {
    task: 'ensure-pci-mapping',
    args: { name: 'gpu', devices: [GPU, { ...GPU, node: 'pve2' }] },
    path: '/cluster/mapping/pci',
    find: named('id', 'gpu'),
    drift: [['PUT', '/cluster/mapping/pci/gpu', { map: ['node=pve,path=0000:01:00.0,id=10de:2684'] }]],
    byHand: [['POST', '/cluster/mapping/pci', { id: 'gpu', map: ['node=pve,path=0000:01:00.0,id=10de:2684'] }]],
  },
  {
    task: 'ensure-vm-snapshot',
    args: { name: 'before', vm: 'db', comment: 'Before the upgrade' },
    path: `${DB}/snapshot`,
    find: named('name', 'before'),
    drift: [['DELETE', `${DB}/snapshot/before`]],
    byHand: [['POST', `${DB}/snapshot`, { snapname: 'before' }]],
  },
];

async function startLab(t, pve = 9) {
  const sandbox = await startSandbox(t, { pve, nodes: 3 });
  const lab = project(sandbox, 'lab');
  const behindItsBack = async (calls) => {
    for (const call of calls) await sandbox.api(...call);
  };
  /** Asserts that the dry run lists what the run then changes, and that the next run does nothing. */
  const converge = async (tasks, ...flags) => {
    const { changes } = await lab.readOnly(0, ['--check'], { tasks });
    assert.deepEqual(listed((await lab.run(0, flags, { tasks })).changes), listed(changes));
    assert.deepEqual((await lab.readOnly(0, [], { tasks })).changes, []);
    return changes;
  };
  const refused = async (tasks, message, options) =>
    assert.match(
      (await lab.readOnly(2, ['--allow', 'restart,destroy'], { tasks, ...options })).errors.join('\n'),
      message,
    );
  const held = async (tasks) => (await lab.readOnly(3, [], { tasks })).changes.map(({ risk }) => risk);
  return { ...lab, sandbox, behindItsBack, converge, refused, held };
}

for (const { pve = 9, task, before = [], args, path, find, made, drift, byHand, losesNothing } of KINDS) {
  test(`${task} on ${pve}: create, drift, prune, adoption, removal and destroy`, async (t) => {
    const lab = await startLab(t, pve);
    const found = async () => find(await lab.sandbox.api('GET', path));
    const [without, declared] = [[], [{ [task]: args }]].map((own) => [
      ...VMS,
      ...before,
      ...own,
      { prune: { tasks: task } },
    ]);
    await lab.converge(declared);
    assert.ok(await found());
    if (made) assert.deepEqual(await found(), made);

    await lab.behindItsBack(drift);
    assert.notDeepEqual(await lab.converge(declared, '--allow', 'restart'), []);
    if (made) assert.deepEqual(await found(), made);

    if (!losesNothing) assert.deepEqual(await lab.held(without), ['destroy']);
    await lab.converge(without, '--allow', 'destroy');
    assert.equal(await found(), undefined);

    await lab.behindItsBack(byHand);
    assert.deepEqual(await lab.converge(without), []);
    assert.ok((await lab.held(declared)).includes('adopt'));
    await lab.converge(declared, '--allow', 'adopt,restart');

    await lab.converge([...VMS, ...before, { [task]: { ...args, state: 'absent' } }], '--allow', 'destroy');
    assert.equal(await found(), undefined);

    await lab.run(0, ['--allow', 'restart'], { tasks: declared });
    await lab.destroy(0, { tasks: declared });
    assert.deepEqual(await lab.sandbox.api('GET', '/cluster/resources', { type: 'vm' }), []);
    if (!path.startsWith(DB)) assert.equal(await found(), undefined);
  });
}

test('a storage gains content whoever made it, and keeps it', async (t) => {
  const lab = await startLab(t);
  const contentOf = async () => (await lab.sandbox.api('GET', '/storage/local')).content.split(',').sort();
  await lab.sandbox.api('PUT', '/storage/local', { content: 'iso' });
  const tasks = [{ 'ensure-storage-content': { name: 'local', content: ['snippets', 'import'] } }];
  assert.deepEqual(
    (await lab.converge(tasks)).map(({ risk }) => risk),
    ['safe'],
  );
  await lab.sandbox.api('PUT', '/storage/local', { content: 'backup,import' });
  await lab.converge(tasks);
  await lab.destroy(0, { tasks });
  assert.deepEqual(await contentOf(), ['backup', 'import', 'snippets']);
  await lab.refused([{ 'ensure-storage-content': { name: 'local-lvm', content: 'iso' } }], /lvmthin/);
  await lab.refused([{ 'ensure-storage-content': { name: 'locl', content: 'iso' } }], /did you mean local\?/);
});

test('what could shut someone out, or lose backups, is no safe change', async (t) => {
  const lab = await startLab(t);
  const tasksOf = ({
    addresses = ['192.0.2.0/28'],
    dport = 22,
    firewall = {},
    keep = { daily: 7 },
    devices = [GPU],
  } = {}) => [
    { 'ensure-pci-mapping': { name: 'gpu', devices } },
    vm('db', 100, 'pve', { hostpci: { hostpci0: { mapping: 'gpu' } } }),
    { 'ensure-ipset': { name: 'admins', addresses } },
    { 'ensure-firewall-group': { name: 'ssh', rules: [{ proto: 'tcp', dport, source: '+admins' }] } },
    { 'ensure-vm-firewall': { name: 'db', rules: [{ group: 'ssh' }], ...firewall } },
    { 'ensure-backup-job': { name: 'nightly', schedule: 'daily', storage: 'local', vms: 'db', keep } },
  ];
  await lab.converge(tasksOf());
  const risky = [
    [{ addresses: ['192.0.2.16/28'] }, 'restart'],
    [{ dport: 2222 }, 'restart'],
    [{ firewall: { rules: [] } }, 'restart'],
    [{ firewall: { rules: [{ action: 'DROP' }, { group: 'ssh' }] } }, 'restart'],
    [{ firewall: { policy_out: 'DROP' } }, 'restart'],
    [{ devices: [{ ...GPU, node: 'pve2' }] }, 'restart'],
    [{ keep: { daily: 3 } }, 'destroy'],
  ];
  for (const [edit, risk] of risky) assert.deepEqual(await lab.held(tasksOf(edit)), [risk], JSON.stringify(edit));
  const wider = {
    addresses: ['192.0.2.0/28', '198.51.100.7'],
    firewall: { rules: [{ macro: 'HTTPS' }, { group: 'ssh' }] },
    keep: { daily: 9 },
  };
  assert.deepEqual(
    (await lab.converge(tasksOf(wider))).map(({ risk }) => risk),
    ['safe', 'safe', 'safe'],
  );

  const inUse = { 'ensure-ipset': 'admins', 'ensure-firewall-group': 'ssh', 'ensure-pci-mapping': 'gpu' };
  for (const [task, name] of Object.entries(inUse)) {
    const { code, output } = await lab.start(['--allow', 'destroy'], { tasks: [{ [task]: { name, state: 'absent' } }] })
      .done;
    assert.notEqual(code, 0, output);
  }
  assert.deepEqual((await lab.readOnly(0, [], { tasks: tasksOf(wider) })).changes, []);
});

test('what Proxmox would take and then ignore, or refuse late, is refused in the plan', async (t) => {
  const lab = await startLab(t);
  await lab.converge([...VMS, underHa[0]]);
  const rule = (one) => ({ 'ensure-vm-firewall': { name: 'db', rules: [one] } });
  const job = (more) => ({
    'ensure-backup-job': { name: 'job', schedule: 'daily', storage: 'local', vms: 'db', ...more },
  });
  const refusals = [
    [rule({ group: 'nope' }), /nope/],
    [rule({ source: '+nope' }), /nope/],
    [rule({ macro: 'SHH' }), /SHH/],
    [rule({ dport: 22 }), /proto/],
    [rule({ source: '192.0.2.7/24' }), /192\.0\.2\.7\/24/],
    [rule({ comment: 'two\nlines' }), /comment/],
    [{ 'ensure-vm-firewall': { name: 'nobody' } }, /nobody/],
    [{ 'ensure-ha-rule': { name: 'rule', vms: ['db', 'web'], keep: 'apart' } }, /web.*HA/],
    [{ 'ensure-ha-rule': { name: 'rule', vms: ['db'], nodes: ['pve9'] } }, /no node pve9/],
    [job({ storage: 'local-lvm' }), /backup/],
    [job({ schedule: 'sometimes' }), /schedule/],
    [job({ vms: ['nobody'] }), /nobody/],
    [{ 'ensure-pci-mapping': { name: 'gpu', devices: [{ ...GPU, node: 'pve9' }] } }, /no node pve9/],
  ];
  for (const [task, message] of refusals) {
    const { code, output } = await lab.start(['--check'], { tasks: [task] }).done;
    assert.notEqual(code, 0, JSON.stringify(task));
    assert.match(output, message);
  }
  const env = await handedToken(lab.sandbox, 'plain', 'VM.Audit Sys.Audit Datastore.Audit');
  await lab.refused([job()], /Sys\.Modify/, { env, vars: NO_LOGIN });
});
