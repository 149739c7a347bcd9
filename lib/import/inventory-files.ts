import { Document, isMap, visit } from 'yaml';
import { toYaml } from '../clients/talos/index.ts';
import type { Vars } from '../common/values.ts';
import { type Group, type Layers, type Leaf, layerVariables, type Member, shareOut, treeOf } from './layers.ts';
import { additionsOf, type ConfigEdit, holdsSecret, removalsOf } from './patches.ts';
import type { VmDescription } from './vm-variables.ts';

const GROUPS: Group[] = ['controlplane', 'workers'];
const PERSONAL_VARIABLES = ['vmid', 'ip'];
const MERGED_OVERRIDES =
  '{{ vm_overrides_all | combine(vm_overrides_group | default({}), vm_overrides_host | default({}), recursive=true) }}';

const COMMENTS: Record<string, string> = {
  talos_image: 'To change extensions, take any schematic out, and list talos_extensions and kernel_args instead.',
  vm_overrides: "A group's or a host's vm_overrides would replace this one, so each adds its own under another name.",
  talos_patches: "What the nodes' configs have beyond the one that site.yaml makes.",
  talos_patches_group: 'Applied after talos_patches.',
  talos_patches_host: "Applied last. Take a setting's patches out, its deletion too, to leave it to site.yaml.",
};

export interface ImportedHost extends Member, VmDescription {
  edits: ConfigEdit[];
}

export interface InventoryFiles {
  /** By path in the inventory's folder. */
  files: Map<string, string>;
  /** The patches that hold credentials, by name in the secrets folder. */
  secrets: Map<string, string>;
}

function print(vars: Vars, { flowFrom = Number.POSITIVE_INFINITY } = {}): string {
  const document = new Document(vars, { version: '1.1', aliasDuplicateObjects: false });
  visit(document, {
    Map(_key, node, ancestors) {
      node.flow = ancestors.filter(isMap).length >= flowFrom;
    },
  });
  for (const pair of isMap(document.contents) ? document.contents.items : []) {
    const name = String(pair.key);
    const key = document.createNode(name);
    if (name in COMMENTS) Object.assign(pair, { key: Object.assign(key, { commentBefore: ` ${COMMENTS[name]}` }) });
    if (!name.startsWith('talos_patches')) continue;
    // A manifest's braces are not ichor's to render.
    visit(pair.value as Parameters<typeof visit>[0], {
      Scalar(_key, node) {
        if (typeof node.value === 'string' && /\{[{%#]/.test(node.value)) node.tag = '!unsafe';
      },
    });
  }
  return document.toString({ lineWidth: 0, directives: false });
}

/** Talos's variables stay with its patches. The machines' go to hosts.yaml, where a group's `vars` can outrank them. */
function partOf(vars: Vars, part: 'talos' | 'machine'): Vars {
  return Object.fromEntries(Object.entries(vars).filter(([name]) => name.startsWith('talos_') === (part === 'talos')));
}

/** The files of an inventory for site.yaml. `common` are the variables of the whole cluster. */
export function inventoryFiles(common: Vars, hosts: readonly ImportedHost[]): InventoryFiles {
  const secrets = new Map<string, string>();
  const vars = layerVariables(hosts, PERSONAL_VARIABLES);
  const overrides = shareOut(hosts, (host) => host.overrides);
  const edits = shareOut(hosts, (host) => host.edits);

  const structured = (label: string, level: string, pick: <T>(layers: Layers<T[]>) => T[] | undefined): Vars => {
    const leaves: Leaf[] = pick(overrides) ?? [];
    const own = pick(edits) ?? [];
    const hidden = additionsOf(own.filter(holdsSecret));
    const secret = `talos-patch-${label}.yaml`;
    if (hidden.length > 0) secrets.set(secret, toYaml(hidden));
    const patches = [
      ...removalsOf(own),
      ...additionsOf(own.filter((edit) => !holdsSecret(edit))),
      ...(hidden.length > 0 ? [`secret:${secret}`] : []),
    ];
    if (level === 'all')
      return { vm_overrides: MERGED_OVERRIDES, vm_overrides_all: treeOf(leaves), talos_patches: patches };
    return {
      ...(leaves.length > 0 && { [`vm_overrides_${level}`]: treeOf(leaves) }),
      ...(patches.length > 0 && { [`talos_patches_${level}`]: patches }),
    };
  };

  const files = new Map<string, string>();
  const add = (path: string, content: Vars): void => {
    if (Object.keys(content).length > 0) files.set(path, print(content));
  };
  add('group_vars/all.yaml', {
    ...common,
    ...partOf(vars.all, 'talos'),
    ...structured('all', 'all', ({ all }) => all),
  });
  for (const group of GROUPS) {
    const own = structured(group, 'group', ({ groups }) => groups[group]);
    add(`group_vars/${group}.yaml`, { ...partOf(vars.groups[group], 'talos'), ...own });
  }
  for (const { name } of hosts) {
    add(
      `host_vars/${name}.yaml`,
      structured(`host-${name}`, 'host', (layers) => layers.hosts[name]),
    );
  }
  const listed = (group: Group): Vars => {
    const members = hosts.filter((host) => host.group === group);
    const own = partOf(vars.groups[group], 'machine');
    return {
      ...(Object.keys(own).length > 0 && { vars: own }),
      hosts: members.length > 0 ? Object.fromEntries(members.map(({ name }) => [name, vars.hosts[name]])) : null,
    };
  };
  const all = { vars: partOf(vars.all, 'machine') };
  const groups = print({ all, controlplane: listed('controlplane'), workers: listed('workers') }, { flowFrom: 3 });
  // Last, so that an import that was killed leaves nothing that can be run.
  files.set('hosts.yaml', `# What group_vars/ sets must be changed there, since it outranks the vars here.\n${groups}`);
  return { files, secrets };
}
