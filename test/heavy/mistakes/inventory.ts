// The inventory that every mistake starts from.
import { stringify } from 'yaml';
import { ONE_LINE_PLAYBOOKS } from '../../support/site.ts';

export const CLUSTER = 'homelab';

const host = (number) => ({ vmid: 100 + number, ip: `192.0.2.${number}/24` });

/** A mistake edits this in place. `rewrite` is for what YAML's writer would quote, or cannot say. */
export function soundInventory() {
  return {
    folder: 'inventory/site',
    vars: {
      ...{ cluster_name: CLUSTER, talos_version: 'v1.12.1', kubernetes_version: 'v1.35.0' },
      ...{ vm_cores: 4, vm_memory: '8G', vm_storage: 'vmstore', vm_os_disk: '40G', vm_data_disk: '80G', vm_vlan: 20 },
      ...{ gateway: '192.0.2.1', nameservers: ['192.0.2.1'], cluster_vip: '192.0.2.10' },
      proxmox_node: 'pve',
      talos_data_mount: '/var/mnt/data',
      talos_patches: [{ machine: { nodeLabels: { zone: 'a' } } }],
      // Each change that is undone first waits this long for its node.
      talos_timeout: 10,
    },
    groups: {
      controlplane: { hosts: { 'talos-01': host(11), 'talos-02': host(12), 'talos-03': host(13) }, vars: {} },
      workers: { hosts: { 'worker-01': host(21) }, vars: {} },
    },
    rewrite: (text) => text,
  };
}

export const hostsOf = ({ groups }) => Object.assign({}, ...Object.values(groups).map(({ hosts }) => hosts));

/** The variables of `all`, of a group or of a host. */
export const varsOf = (inventory, scope) =>
  scope === 'all' ? inventory.vars : (inventory.groups[scope]?.vars ?? hostsOf(inventory)[scope]);

export function filesOf({ folder, vars, groups, rewrite }) {
  const text = (content) => rewrite(stringify(content, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 }));
  return {
    ...ONE_LINE_PLAYBOOKS,
    [`${folder}/hosts.yaml`]: text(groups),
    [`${folder}/cluster.yaml`]: text({ all: { vars } }),
  };
}

/** The mistake of giving a variable this value. */
export const setting = (kind, scope, name, value, more) => ({
  kind,
  title: `${name}: ${JSON.stringify(value)} for ${scope}`,
  edit: (inventory) => Object.assign(varsOf(inventory, scope), { [name]: value }),
  ...more,
});

/** The mistakes that these items give. Those of all but the first few are left to --wide, since each takes seconds. */
export const widenedAfter = (few, items, mistakesOf) =>
  items.flatMap((item, index) => [mistakesOf(item)].flat().map((mistake) => ({ ...mistake, wide: index >= few })));
