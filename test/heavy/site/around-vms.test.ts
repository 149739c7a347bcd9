import assert from 'node:assert/strict';
import { test } from 'node:test';
import { expectExit, writeFiles } from '../../support/ichor.ts';
import { buildSite, newSite, Site, warningsOf } from '../../support/site.ts';
import {
  assertGreen,
  controlPlaneOn,
  layoutOf,
  newOnThree,
  RANGE,
  summaryOf,
  switchOff,
  switchOn,
  vmOf,
  wentDown,
} from './three-hosts.ts';

const NO_ADMIN = { proxmox_username: null, proxmox_password: null };
const tokenOnly = (site, ...flags) => site.withoutSandboxFlag(NO_ADMIN)(['--secrets-dir', site.secrets, ...flags]);
const privilegesOf = async ({ sandbox }, role) =>
  (await sandbox.api('GET', '/access/roles'))
    .find(({ roleid }) => roleid === role)
    ?.privs.split(',')
    .sort();

for (const pve of [8, 9]) {
  test(`on Proxmox VE ${pve}, a cluster under HA is restarted, kept apart through maintenance, backed up and pooled`, async (t) => {
    const vm_backup = { schedule: '02:30', storage: 'local', keep: { last: 3 } };
    const vars = { ...RANGE, vm_ha: true, vm_pool: 'k8s', vm_backup, vm_storage: 'nas' };
    const site = await newOnThree(t, { pve, workers: { w: { proxmox_node: 'pve2' } }, vars });
    const { sandbox } = site;
    await sandbox.api('POST', '/storage', { storage: 'nas', type: 'nfs', server: '192.0.2.5', export: '/vms' });
    const check = expectExit(await site.run('--check'), 0);
    const built = await site.converge();
    const around = (run) => summaryOf(run).filter((line) => /^(HA|backup|pool|role)/.test(line));
    assert.deepEqual(around(check), around(built));
    assert.equal((await sandbox.api('GET', '/cluster/ha/resources')).length, 4);
    assert.equal(
      (await sandbox.api('GET', pve === 8 ? '/cluster/ha/groups' : '/cluster/ha/rules')).length,
      pve === 8 ? 3 : 1,
    );
    assert.equal((await sandbox.api('GET', '/cluster/backup'))[0].vmid.split(',').length, 4);
    assert.equal((await vmOf(site, 'w')).pool, 'k8s');
    await assertGreen(site);
    await site.forgetHistory();

    const [spread, voter] = [await layoutOf(site), await controlPlaneOn(site, 'pve2')];
    site.controlplane['cp-1'].vm_memory = '8G';
    expectExit(await tokenOnly(site, '--allow', 'restart'), 0);
    assert.deepEqual([(await vmOf(site, 'cp-1')).config.memory, await wentDown(site)], ['8192', ['cp-1']]);

    site.vars.proxmox_maintenance = ['pve2'];
    const emptied = await site.converge('--allow', 'restart');
    assert.match(warningsOf(emptied), /cp-\d cannot be migrated live \((the HA rule|its HA group) .* keeps it off/);
    await switchOff(site, 'pve2');
    await sandbox.control('/proxmox/settle', {});
    const running = Object.keys(await layoutOf(site));
    assert.deepEqual([running.length, running.includes(voter), (await vmOf(site, voter)).node], [3, false, 'pve2']);
    await assertGreen(site);
    await switchOn(site, 'pve2');
    site.vars.proxmox_maintenance = [];
    await site.converge();
    assert.deepEqual(await layoutOf(site), spread);
    await site.assertUnharmed();
    await site.assertWhole();

    delete site.workers.w;
    await site.converge('--allow', 'destroy=w');
    await assertGreen(site);
    for (const name of ['vm_ha', 'vm_backup']) delete site.vars[name];
    expectExit(await site.run(), 3);
    await site.converge('--allow', 'destroy');
    assert.deepEqual(
      [await sandbox.api('GET', '/cluster/ha/resources'), await sandbox.api('GET', '/cluster/backup')],
      [[], []],
    );
    assert.deepEqual(await privilegesOf(site, 'ichor-homelab'), ['Pool.Allocate', 'VM.Migrate']);
    await assertGreen(site);

    Object.assign(site.vars, vars);
    await site.converge();
    expectExit(await site.ichor(['destroy', 'site.yaml', '--allow', 'destroy']), 0);
    const lists = [
      '/cluster/ha/resources',
      pve === 8 ? '/cluster/ha/groups' : '/cluster/ha/rules',
      '/cluster/backup',
      '/pools',
      '/access/acl',
    ];
    for (const path of lists) assert.deepEqual(await sandbox.api('GET', path), [], path);
  });
}

test('a firewall lets the cluster through, and one that shuts ichor out is held, tried on one node and undone', async (t) => {
  const site = await newSite(t, { workers: { w: {} }, vars: { ...RANGE, vm_firewall: true } });
  assert.match(warningsOf(await site.run('--check')), /The datacenter's firewall is off/);
  await site.sandbox.api('PUT', '/cluster/firewall/options', { enable: 1 });
  await site.converge();
  await site.assertWhole();
  await assertGreen(site);
  await site.forgetHistory();

  site.vars.vm_firewall = { rules: [{ proto: 'tcp', dport: 443 }] };
  assert.ok(summaryOf(await site.converge()).every((line) => line.endsWith('rules safe')));

  site.vars.talos_timeout = 8;
  site.vars.vm_firewall = { nodes: '192.0.2.32/27', admins: '198.51.100.0/24' };
  assert.ok(summaryOf(expectExit(await site.run(), 3)).every((line) => line.endsWith('rules restart held')));
  const run = expectExit(await site.run('--allow', 'restart'), 2);
  assert.match(run.errors[0], /The change was undone, and w is as it was/);
  site.vars.talos_timeout = 60;
  site.vars.vm_firewall = { rules: [{ proto: 'tcp', dport: 443 }] };
  await assertGreen(site);

  site.vars.vm_firewall = { nodes: '192.0.2.16/28,192.0.2.32/27', admins: '192.0.2.0/28' };
  await site.converge('--allow', 'restart');
  site.vars.vm_firewall = { admins: '192.0.2.0/28' };
  assert.match((await site.run('--check')).output, /needs nodes too/);
  for (const wrong of [{ admin: '192.0.2.0/28' }, 'maybe', [{ dport: 22 }]]) {
    site.vars.vm_firewall = wrong;
    assert.match(expectExit(await site.run(), 2).output, /must be true, false, or a mapping/);
  }
  delete site.vars.vm_firewall;
  await site.converge('--allow', 'destroy');
  assert.deepEqual(await site.sandbox.api('GET', '/nodes/pve/qemu/100/firewall/rules'), []);
  await site.assertUnharmed();
  await assertGreen(site);
});

test("one cluster's privileges are its own, and a token that is out needs no admin", async (t) => {
  const one = await buildSite(t, { controlplane: { a: {} }, vars: { proxmox_extra_privileges: ['Sys.Modify'] } });
  const other = new Site(one.sandbox, { controlplane: { b: {} }, vars: { cluster_name: 'other' } });
  await other.converge();
  const holds = async (name) =>
    'Sys.Modify' in (await one.sandbox.api('GET', '/access/permissions', { userid: `ichor@pve!${name}` }))['/'];
  assert.deepEqual([await holds('homelab'), await holds('other')], [true, false]);
  for (const site of [one, other]) assert.deepEqual(expectExit(await tokenOnly(site), 0).changes, []);

  // As an edited copy of site.yaml does.
  await one.sandbox.api('PUT', '/access/roles/Ichor', { privs: 'VM.Snapshot', append: 1 });
  assert.match(warningsOf(expectExit(await tokenOnly(other), 0)), /The role Ichor keeps VM.Snapshot/);

  one.vars.proxmox_extra_privileges = ['VM.Backup'];
  assert.match(expectExit(await tokenOnly(one), 2).output, /takes an admin login/);
  one.vars.proxmox_extra_privileges = [];
  assert.match(warningsOf(expectExit(await tokenOnly(one), 0)), /ichor-homelab has Sys.Modify to spare/);
  await one.converge();
  assert.deepEqual([await holds('homelab'), await privilegesOf(one, 'ichor-homelab')], [false, undefined]);
});

test('a play before site.yaml works with the stored token', async (t) => {
  const site = await buildSite(t, { controlplane: { a: {} }, vars: { proxmox_extra_privileges: ['Pool.Allocate'] } });
  const early = { hosts: 'controlplane', tasks: [{ 'ensure-pool': { name: 'early' } }] };
  writeFiles(site.cwd, { 'playbooks/site.yaml': [early, { import_playbook: 'ichor.site' }] });
  assert.deepEqual(summaryOf(expectExit(await tokenOnly(site), 0)), ['pool early safe']);
  assert.doesNotMatch((await site.converge()).output, /not usable/);
});
