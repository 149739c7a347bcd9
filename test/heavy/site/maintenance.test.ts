// The maintenance procedure on Talos. test/heavy/k3s/maintenance.test.ts has it on k3s.

import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import { expectExit, writeFiles } from '../../support/ichor.ts';
import { buildSite, Site } from '../../support/site.ts';

test('a node is uncordoned if etcd can no longer spare it once it is drained', async (t) => {
  const site = await buildSite(t);
  const { sandbox } = site;
  site.controlplane['talos-01'].vm_cores = 3;
  const flags = ['--allow', 'restart', '--tags', 'ensure-vm', '--limit', 'talos-01', '-e', 'talos_timeout=5'];
  const eviction = { service: 'kubernetes', method: 'POST', path: /eviction$/ };
  const { done, fault } = await sandbox.holdAt(eviction, () => site.start(['run', 'site.yaml', ...flags]));
  await sandbox.control('/talos/break-etcd', { guest: 'talos-03', broken: true });
  await fault.remove({ proceed: true });

  assert.match(expectExit(await done, 2).errors[0], /etcd is not healthy on talos-03/);
  const { events } = await site.history();
  assert.deepEqual(
    events.filter(({ event }) => /cordon|power-button/.test(event)).map(({ event, guest }) => [event, guest]),
    [
      ['cordon', 'talos-01'],
      ['uncordon', 'talos-01'],
    ],
  );
});

test('each of two clusters in one run gets a snapshot before its first restart', async (t) => {
  const one = await buildSite(t, { controlplane: { one: { vmid: 100 } }, vars: { cluster_name: 'one' } });
  const two = new Site(one.sandbox, { controlplane: { two: { vmid: 200 } }, vars: { cluster_name: 'two' } });
  const sites = [one, two];
  await two.converge();

  const playOf = async ({ vars }) => {
    const [address] = (await one.guest(vars.cluster_name)).addresses;
    const config = { role: 'controlplane', installer: 'ghcr.io/siderolabs/installer:v1.12.11' };
    return {
      hosts: vars.cluster_name,
      gather_facts: false,
      vars: { ...vars, talos_address: address, talos_control_planes: [address] },
      tasks: [{ 'upgrade-talos': { installer: config.installer } }, { 'apply-talos-config': config, tags: ['never'] }],
    };
  };
  writeFiles(one.cwd, {
    'both.yaml': await Promise.all(sites.map(playOf)),
    'hosts.yaml': { all: { hosts: { one: {}, two: {} } } },
  });
  expectExit(await one.ichor(['run', 'both.yaml', '-i', 'hosts.yaml', '--allow', 'restart']), 0);
  assert.deepEqual(
    sites.map(({ secrets }) => readdirSync(secrets, { recursive: true }).filter((file) => /\.db$/.test(file)).length),
    [1, 1],
  );
});
