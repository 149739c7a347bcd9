import assert from 'node:assert/strict';
import { join } from 'node:path';
import { talosctlPath } from '../test/support/programs.ts';
import { startSandbox } from '../test/support/sandbox.ts';
import { Site } from '../test/support/site.ts';
import { ichor, race, row, seconds, timed } from './measure.ts';

/** The sandbox's realistic delays from an empty node to Ready, as docs/sandbox.md lists them. */
const CHAIN_SECONDS = 170;

function runOf(project) {
  project.save();
  const command = ichor('run', 'site.yaml', '--sandbox', '--sandbox-dir', project.sandbox.directory);
  return () => timed(command, { cwd: project.cwd, env: { ICHOR_TALOSCTL: talosctlPath() } });
}

/** What any tool must ask of talosctl to know that three nodes are as wanted, all at once. */
async function roundOf({ sandbox, secrets }) {
  const addresses = (await sandbox.control('/guests')).map((guest) => guest.addresses[0]);
  const on = (address) => ['--talosconfig', join(secrets, 'talosconfig'), '-e', address, '-n', address];
  const resources = [['version'], ['machineconfig', 'v1alpha1'], ['machinestatus'], ['extensions']];
  const generate = ['gen', 'config', 'homelab', `https://${addresses[0]}:6443`, '-t', 'controlplane', '-o', '-'];
  const calls = [
    ...addresses.flatMap((address) => [
      ...resources.map((resource) => ['get', ...resource, '-o', 'json', ...on(address)]),
      [...generate, '--with-secrets', join(secrets, 'talos-secrets.yaml'), '--with-docs=false'],
    ]),
    ['etcd', 'members', ...on(addresses[0])],
  ];
  const env = { https_proxy: sandbox.info.guest_proxy };
  return async () => {
    const start = performance.now();
    await Promise.all(calls.map((args) => timed([talosctlPath(), ...args], { env })));
    return { seconds: (performance.now() - start) / 1000 };
  };
}

/** On a sandbox of its own, whose ISO has yet to be downloaded. */
async function withNewSite(inventory, work) {
  const sandbox = await startSandbox({ after: () => {} }, { timing: 'realistic', checkSchemas: false });
  await work(new Site(sandbox, inventory)).finally(() => sandbox.stop());
}

export function cluster() {
  const workers = { 'worker-01': { vmid: 400 }, 'worker-02': { vmid: 500 }, 'worker-03': { vmid: 600 } };
  return withNewSite({ workers }, async (project) => {
    const taken = (await runOf(project)()).seconds;
    await project.assertWhole();
    const measured = `${taken.toFixed(1)} s; the chain ${CHAIN_SECONDS} s`;
    row('A new cluster of 3 + 3, over the chain', measured, (taken / CHAIN_SECONDS - 1) * 100, {
      atMost: 5,
      unit: '%',
    });
  });
}

export function site() {
  return withNewSite({}, async (project) => {
    const run = runOf(project);
    await run();
    const mark = project.sandbox.mark();
    const times = await race(9, { ichor: run, round: await roundOf(project) });
    assert.deepEqual(project.sandbox.writes(mark), []);
    const measured = `ichor ${seconds(times.ichor)}; 16 talosctl calls ${seconds(times.round)}`;
    row('Re-run of site.yaml, 3 nodes', measured, times.ichor / times.round, { atMost: 2 });
  });
}
