// Mistakes of a cluster on three Proxmox nodes, with a control plane on each.
import { NODES, switchOff } from '../site/three-hosts.ts';

function spread({ vars, groups }) {
  Object.assign(vars, { proxmox_nodes: NODES, vm_migrate: true });
  for (const [index, host] of Object.values(groups.controlplane.hosts).entries()) host.proxmox_node = NODES[index];
}

const lose = (...hosts) => ['run', 'site.yaml', '--allow', `destroy=${hosts}`];
const moveWorker = (node) => (inventory) =>
  Object.assign(inventory.groups.workers.hosts['worker-01'], { proxmox_node: node });
const CUT_OFF = { guestsKeepRunning: true };

/** `meanwhile` happens to the nodes once the cluster is spread over them. */
const MISTAKES = [
  { title: 'a misspelt node in maintenance', vars: { proxmox_maintenance: ['pve22'] }, mustBeRefused: true },
  { title: 'every node in maintenance', vars: { proxmox_maintenance: NODES }, mustBeRefused: true },
  { title: 'two nodes of three in maintenance', vars: { proxmox_maintenance: ['pve', 'pve2'] }, mustHaveEffect: true },
  {
    title: 'a node both in maintenance and lost',
    vars: { proxmox_maintenance: ['pve2'], proxmox_lost: ['pve2'] },
    mustBeRefused: true,
  },
  {
    title: 'a node that is well as lost',
    vars: { proxmox_lost: ['pve2'] },
    command: lose('talos-02'),
    mustBeRefused: true,
  },
  {
    title: 'a node that is only cut off as lost',
    meanwhile: (lane) => switchOff(lane, 'pve2', CUT_OFF),
    vars: { proxmox_lost: ['pve2'] },
    command: lose('talos-02'),
    mustBeRefused: true,
  },
  {
    title: 'a node that is cut off, and not listed',
    meanwhile: (lane) => switchOff(lane, 'pve2', CUT_OFF),
    command: ['run', 'site.yaml', '--replace', 'talos-02', '--allow', 'destroy=talos-02'],
    mustBeRefused: true,
  },
  { title: 'a move to a misspelt node', edit: moveWorker('pve22'), mustBeRefused: true },
  {
    title: 'a move to a node without the bridge',
    meanwhile: ({ sandbox }) => sandbox.control('/proxmox/node', { name: 'pve3', bridges: ['vmbr1'] }),
    edit: moveWorker('pve3'),
    mustBeRefused: true,
  },
  {
    title: 'a move to a node whose bridge leads nowhere',
    edit: moveWorker('pve4'),
  },
  {
    title: 'a range over the addresses in use',
    vars: { ip_range: '192.0.2.10-192.0.2.29/24' },
    edit: ({ groups }) => Object.assign(groups.workers.hosts, { added: {} }),
    mustHaveEffect: true,
  },
  {
    title: 'a firewall for another network',
    meanwhile: ({ sandbox }) => sandbox.api('PUT', '/cluster/firewall/options', { enable: 1 }),
    vars: { vm_firewall: { nodes: '198.51.100.0/24', admins: '198.51.100.0/24' } },
  },
];

export const hostMistakes = () =>
  MISTAKES.map(({ vars, edit, meanwhile, ...mistake }) => ({
    ...mistake,
    kind: 'hosts',
    async prepare(lane) {
      await lane.converge(spread);
      await meanwhile?.(lane);
    },
    edit(inventory) {
      spread(inventory);
      Object.assign(inventory.vars, vars);
      edit?.(inventory);
    },
  }));
