import assert from 'node:assert/strict';
import { expectExit } from '../../support/ichor.ts';
import { buildSite, newSite } from '../../support/site.ts';

export const NODES = ['pve', 'pve2', 'pve3'];
export const RANGE = { ip_range: '192.0.2.31-192.0.2.59/24', gateway: '192.0.2.1' };
export const CONTROL_PLANES = { 'cp-1': {}, 'cp-2': {}, 'cp-3': {} };

const onThree = ({ vars, pve, ...inventory } = {}) => ({
  sandbox: { nodes: 3, ...(pve && { pve }) },
  controlplane: structuredClone(CONTROL_PLANES),
  ...inventory,
  vars: { proxmox_nodes: NODES, talos_timeout: 60, ...vars },
});

export const newOnThree = (t, options) => newSite(t, onThree(options));
export const buildOnThree = (t, options) => buildSite(t, onThree(options));

export const vmsOf = ({ sandbox }) => sandbox.control('/proxmox/vms');
export const vmOf = async (site, name) => (await vmsOf(site)).findLast(({ config }) => config.name === name);

/** The node of each VM that runs. */
export async function layoutOf(site) {
  const running = (await vmsOf(site)).filter((vm) => vm.running);
  return Object.fromEntries(running.map(({ config, node }) => [config.name, node]));
}

/** Switches a node off for long enough that the cluster forgets the names of its VMs. */
export async function switchOff({ sandbox }, name, more = {}) {
  await sandbox.control('/proxmox/node', { name, online: false, ...more });
  await sandbox.control('/proxmox/expire-statistics', {});
}

export const switchOn = ({ sandbox }, name) => sandbox.control('/proxmox/node', { name, online: true });

export async function assertGreen(site) {
  const check = expectExit(await site.run('--check', '--fail-on-drift'), 0);
  assert.deepEqual([check.changes, check.recap.deferred], [[], 0]);
  await site.assertUnchanged();
  return check;
}

export const summaryOf = ({ changes }) =>
  changes
    .map(({ resource, field, risk, held }) => [resource, field, risk, held && 'held'].filter(Boolean).join(' '))
    .sort();

/** Gives each node a device under the mapping `gpu`. */
export async function addGpus({ sandbox }, nodes = NODES) {
  const map = nodes.map((node) => `node=${node},path=0000:01:00.0,id=10de:2684`);
  await sandbox.api('POST', '/cluster/mapping/pci', { id: 'gpu', map });
}

export const WITH_GPU = { vm_overrides: { hostpci: { hostpci0: { mapping: 'gpu' } } } };

/** The guests that were switched off or shut down. */
export const wentDown = async (site) => [...(await site.happened('shutdown')), ...(await site.happened('power-off'))];

export async function controlPlaneOn(site, node) {
  const layout = await layoutOf(site);
  return Object.keys(site.controlplane).find((name) => layout[name] === node);
}
