import assert from 'node:assert/strict';
import { before, describe, test } from 'node:test';
import { thisFile } from '../../support/cleanup.ts';
import { expectExit, writeFiles } from '../../support/ichor.ts';
import { talosctlPath } from '../../support/programs.ts';
import { assertSameEvents } from './compare.ts';
import { OldProject } from './project.ts';
import { forEachRelease } from './releases.ts';

const staticAddress = { ip: '192.0.2.61/24', gateway: '192.0.2.1', nameservers: ['192.0.2.1'] };
const labelled = [{ machine: { nodeLabels: { rack: 'two' } } }];

/** Each edit labels a node, restarts the `resized` machine, adds a machine and prunes one. */
const CLUSTERS = [
  {
    playbook: 'site',
    cluster: 'homelab',
    hosts: {
      controlplane: { hosts: { 'talos-01': { vmid: 100 } } },
      workers: { hosts: { 'worker-01': { vmid: 400, ...staticAddress }, 'worker-02': { vmid: 500 } } },
    },
    editedHosts: {
      controlplane: { hosts: { 'talos-01': { vmid: 100, talos_patches_rack: labelled } } },
      workers: { hosts: { 'worker-01': { vmid: 400, ...staticAddress, vm_memory: 8192 }, 'worker-03': { vmid: 600 } } },
    },
    resized: 400,
    nodes: ['talos-01', 'worker-01', 'worker-03'],
  },
  {
    playbook: 'k3s',
    cluster: 'k3s',
    hosts: {
      servers: { vars: { ip_base: '192.0.2.20/24' }, hosts: { 'server-0': {} } },
      agents: { vars: { ip_base: '192.0.2.30/24' }, hosts: { 'agent-0': { vmid: 400 }, 'agent-1': {} } },
    },
    editedHosts: {
      servers: {
        vars: { ip_base: '192.0.2.20/24' },
        hosts: { 'server-0': { k3s_labels: { rack: 'two' } } },
      },
      agents: {
        vars: { ip_base: '192.0.2.30/24' },
        hosts: { 'agent-0': { vmid: 400, vm_memory: 8192 }, 'agent-2': {} },
      },
    },
    resized: 400,
    nodes: ['agent-0', 'agent-2', 'server-0'],
  },
];

const nameOf = ({ action, resource, field, risk }) => `${action} ${resource} ${field ?? ''} (${risk})`;

async function assertPlanApplies(project, { resized, nodes }) {
  const { planned, sandbox } = project;
  assert.deepEqual(new Set(planned.map(({ risk }) => risk)), new Set(['safe', 'restart', 'destroy']));
  project.edit();
  const made = expectExit(await project.runWithToken('--plan', 'plan.json'), 0).changes.map(nameOf);
  assert.deepEqual(
    planned.map(nameOf).filter((change) => !made.includes(change)),
    [],
  );

  const machines = (await sandbox.api('GET', '/nodes/pve/qemu')).filter(({ template }) => !template);
  assert.deepEqual(machines.map(({ name }) => name).sort(), nodes);
  const ready = (await sandbox.control('/kubernetes/nodes')).filter(({ ready, cordoned }) => ready && !cordoned);
  assert.deepEqual(ready.map(({ name }) => name).sort(), nodes);
  const { memory } = await sandbox.api('GET', `/nodes/pve/qemu/${resized}/config`, { current: 1 });
  assert.equal(Number(memory), 8192);
  await project.assertUnchanged();
}

await forEachRelease((old) => {
  for (const cluster of CLUSTERS) {
    describe(`its copy of ${cluster.playbook}.yaml`, () => {
      const project = new OldProject(cluster);
      before(() => {
        talosctlPath();
        return project.makeWith(old, thisFile);
      });

      test('runs with only the stored token, changes and writes nothing, and gives the same events', async (t) => {
        await project.reopen(t);
        assertSameEvents((await project.assertUnchanged()).events, project.events);
      });

      test('changes and writes nothing with --sandbox and its admin login either', async (t) => {
        await project.reopen(t);
        await project.assertUnchanged(() => project.runWithSandboxFlag());
      });

      test('applies the plan that the release saved', async (t) => {
        await project.reopen(t);
        await assertPlanApplies(project, cluster);
      });

      test(`swapped for ichor.${cluster.playbook}, changes nothing, and the plan still applies`, async (t) => {
        await project.reopen(t);
        writeFiles(project.cwd, {
          [`playbooks/${cluster.playbook}.yaml`]: `- import_playbook: ichor.${cluster.playbook}\n`,
        });
        const { events } = await project.assertUnchanged();
        // The steps that only check or derive variables are the shipped playbook's own affair.
        const ofResources = ({ id }) => id !== undefined;
        assertSameEvents(events.filter(ofResources), project.events.filter(ofResources));
        await assertPlanApplies(project, cluster);
      });
    });
  }
});
