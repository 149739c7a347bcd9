import type { Position } from '../common/errors.ts';
import type { Vars } from '../common/values.ts';

export type VarsKind = 'group_vars' | 'host_vars';

/** A file or folder in group_vars or host_vars, with the name of the group or host that it is for. */
export interface VarsEntry {
  name: string;
  path: string;
}

export interface Inventory {
  /** The folder of the first inventory source, which also holds the secrets folder. */
  readonly directory: string | undefined;
  /** Files, folders and lists of hosts. */
  readonly sources: readonly string[];
  /** Whether the host is listed. The implicit localhost is not. */
  has(host: string): boolean;
  /** The inventory file that first names the host. */
  fileOf(host: string): string | undefined;
  /** Where a host or a group is first named. What a program or `-i a,b` gave has no position. */
  positionOf(kind: 'hosts' | 'groups', name: string): Position | undefined;
  /** The hosts that a pattern names, in Ansible's order. `localhost` matches even when it is not listed. */
  match(pattern: string): string[];
  /** Ansible's `groups`. The same object until a host is added. */
  groups(): Record<string, string[]>;
  /** The groups directly under a group. */
  children(group: string): string[];
  /** The hosts directly in a group. `all` has none: they are in `ungrouped`. */
  ownHosts(group: string): string[];
  /** Ansible's `group_names`. */
  groupNames(host: string): string[];
  /** The host's unrendered variables merged by precedence, with group_vars and host_vars beside the playbook. */
  variables(host: string, playbookDirectory?: string): Vars;
  /** The mappings that `variables` merges, weakest first. */
  layers(host: string, playbookDirectory?: string): Vars[];
  /** All that these folders hold, whether or not the inventory has such a group or host. */
  varsEntries(kind: VarsKind): VarsEntry[];
  /** `vars` are already rendered, and are never rendered again. Gives whether anything was new. */
  addHost(host: string, groups: readonly string[], vars: Vars): boolean;
  /** One that can be added to without changing this one. */
  copy(): Inventory;
  addGroup(group: string, parents: readonly string[]): boolean;
  /** Reads its sources again. What was added stays. */
  refresh(): Promise<void>;
}
