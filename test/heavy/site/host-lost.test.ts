import assert from 'node:assert/strict';
import { test } from 'node:test';
import { expectExit } from '../../support/ichor.ts';
import { buildSite, warningsOf, withStatus } from '../../support/site.ts';
import {
  assertGreen,
  buildOnThree,
  controlPlaneOn,
  layoutOf,
  RANGE,
  summaryOf,
  switchOff,
  switchOn,
  vmOf,
  vmsOf,
} from './three-hosts.ts';

test('the machines of a lost node are rebuilt elsewhere with their addresses, each by its name', async (t) => {
  const site = await buildOnThree(t, { workers: { 'w-1': {} }, vars: RANGE });
  site.workers.gone = { proxmox_node: 'pve2' };
  await site.converge();
  const [layout, old] = [await layoutOf(site), await vmOf(site, 'cp-2')];
  const lost = Object.keys(layout).filter((name) => layout[name] === 'pve2');
  assert.deepEqual(lost.sort(), ['cp-2', 'gone']);
  await switchOff(site, 'pve2');
  assert.match(expectExit(await site.run('--replace', 'cp-2'), 2).errors[0], /proxmox_lost/);

  site.vars.proxmox_lost = ['pve2'];
  delete site.workers.gone;
  const check = expectExit(await site.run('--check'), 0);
  assert.ok(summaryOf(check).includes('vm cp-2 destroy'));
  expectExit(await site.run('--allow', 'destroy'), 3);
  assert.equal((await vmsOf(site)).length, 5);

  const run = await site.converge('--allow', 'destroy=cp-2,gone');
  assert.match(
    run.recap.notes.join('\n'),
    new RegExp(`Do not switch pve2 on.*/qemu-server/${old.vmid}\\.conf.*pvecm delnode pve2`),
  );
  const successor = await vmOf(site, 'cp-2');
  assert.deepEqual([successor.node !== 'pve2', successor.config.ipconfig0], [true, old.config.ipconfig0]);
  await site.assertUnharmed();
  await site.assertWhole();
  await assertGreen(site);

  // What was given up stays so when the line goes, and is found out if its node is switched on after all.
  delete site.vars.proxmox_lost;
  await assertGreen(site);
  await switchOn(site, 'pve2');
  const twins = expectExit(await site.run('--allow', 'restart,destroy'), 2);
  assert.match(twins.output, new RegExp(`VM ${old.vmid} \\(cp-2\\) was given up with pve2.*qm stop ${old.vmid}`, 's'));
  assert.deepEqual(twins.writes, []);

  // As root does on the advice of the run.
  await switchOff(site, 'pve2');
  for (const { vmid } of (await vmsOf(site)).filter(({ node }) => node === 'pve2'))
    await site.sandbox.control('/proxmox/remove-config', { vmid: Number(vmid) });
  await assertGreen(site);
});

test('a cluster from before placement loses a node: an id is replaced, and a VM with no name is accounted for', async (t) => {
  const controlplane = {
    'cp-1': { vmid: 200, proxmox_node: 'pve2' },
    'cp-2': { vmid: 300, proxmox_node: 'pve' },
    'cp-3': { vmid: 400, proxmox_node: 'pve3' },
  };
  const site = await buildSite(t, {
    sandbox: { nodes: 3 },
    controlplane,
    workers: { w: { proxmox_node: 'pve2' } },
    vars: { talos_timeout: 60 },
  });
  await switchOff(site, 'pve2');
  site.vars.proxmox_lost = ['pve2'];
  // Consent for one of the two rebuilds that one.
  assert.deepEqual(withStatus(expectExit(await site.run('--allow', 'destroy=cp-1'), 3), 'held'), ['w ensure-vm']);
  const run = await site.converge('--allow', 'destroy=w');
  assert.match(warningsOf(run), /The id 200 stays with the lost VM, so cp-1 has another/);
  assert.equal(Object.values(await layoutOf(site)).filter((node) => node !== 'pve2').length, 4);
  await site.assertWhole();
  await assertGreen(site);
  expectExit(await site.ichor(['destroy', 'site.yaml', '--allow', 'destroy']), 0);
  assert.deepEqual(
    (await vmsOf(site)).map(({ node }) => node),
    ['pve2', 'pve2'],
  );
});

test('a node that is only cut off from its cluster is not lost', async (t) => {
  const site = await buildOnThree(t, { workers: { w: { proxmox_node: 'pve2' } }, vars: RANGE });
  const voter = await controlPlaneOn(site, 'pve2');
  await switchOff(site, 'pve2', { guestsKeepRunning: true });
  site.vars.proxmox_lost = ['pve2'];
  const run = expectExit(await site.run('--allow', `destroy=${voter},w`), 2);
  assert.match(run.errors.join('\n'), /is said to be lost, but it is running/);
  assert.equal((await vmsOf(site)).length, 4);
  await site.assertWhole();
});
