// Jobs on three Proxmox nodes, with a control plane on each.
import assert from 'node:assert/strict';
import {
  addGpus,
  CONTROL_PLANES,
  layoutOf,
  NODES,
  RANGE,
  switchOff,
  vmOf,
  vmsOf,
  WITH_GPU,
  wentDown,
} from '../site/three-hosts.ts';

const SPREAD = { 'cp-1': 'pve', 'cp-2': 'pve2', 'cp-3': 'pve3' };
const RUN = ['run', 'site.yaml'];

function spread(site, vars) {
  site.controlplane = structuredClone(CONTROL_PLANES);
  Object.assign(site.vars, { ...RANGE, proxmox_nodes: NODES, talos_timeout: 60, ...vars });
}

const withDevice = (site) => Object.assign(site.workers, { gpu: { proxmox_node: 'pve2', ...WITH_GPU } });

async function assertWell(site) {
  await site.assertUnharmed();
  await site.assertWhole();
  await site.assertUnchanged();
}

const JOBS = {
  spread: { edit: spread, args: RUN, onlyPrepares: true },
  migrate: {
    after: 'spread',
    edit(site) {
      spread(site, { vm_migrate: true });
      site.controlplane['cp-3'].proxmox_node = 'pve';
    },
    args: RUN,
    async verify(site) {
      assert.deepEqual([await layoutOf(site), await wentDown(site)], [{ ...SPREAD, 'cp-3': 'pve' }, []]);
      await assertWell(site);
    },
  },
  device: {
    after: 'spread',
    async edit(site) {
      spread(site);
      withDevice(site);
      await addGpus(site);
    },
    args: RUN,
    onlyPrepares: true,
  },
  maintenance: {
    after: 'device',
    edit(site) {
      spread(site, { proxmox_maintenance: ['pve2'] });
      withDevice(site);
    },
    args: [...RUN, '--allow', 'restart'],
    async verify(site) {
      const nodes = Object.values(await layoutOf(site));
      assert.deepEqual([nodes.length, nodes.includes('pve2'), await wentDown(site)], [3, false, ['gpu']]);
      assert.equal((await vmOf(site, 'gpu')).config.onboot, '0');
      await site.assertUnharmed();
      await site.assertUnchanged();
    },
  },
  return: {
    after: 'maintenance',
    edit(site) {
      spread(site, { proxmox_maintenance: [] });
      withDevice(site);
    },
    args: RUN,
    async verify(site) {
      assert.deepEqual(await layoutOf(site), { ...SPREAD, gpu: 'pve2' });
      await assertWell(site);
    },
  },
  lost: {
    after: 'spread',
    async edit(site) {
      spread(site, { proxmox_lost: ['pve2'] });
      await switchOff(site, 'pve2');
    },
    args: [...RUN, '--allow', 'destroy=cp-2'],
    async verify(site) {
      const successors = (await vmsOf(site)).filter(({ config, node }) => config.name === 'cp-2' && node !== 'pve2');
      assert.deepEqual(
        successors.map(({ config }) => config.ipconfig0),
        ['ip=192.0.2.32/24,gw=192.0.2.1'],
      );
      await assertWell(site);
    },
  },
};

export const HOST_JOBS = Object.fromEntries(Object.entries(JOBS).map(([name, job]) => [name, { ...job, nodes: 3 }]));
