import { resolve } from 'node:path';
import type { Position } from '../common/errors.ts';
import { mapLeaves, remember, type Vars } from '../common/values.ts';
import { mergeVars } from '../playbook/positions.ts';
import { neverRendered } from '../playbook/yaml/parse.ts';
import { expandHosts } from './host-range.ts';
import { LOCALHOST, matchPattern } from './patterns.ts';
import { type Group, reachable, type Tree } from './tree.ts';
import type { Inventory, VarsEntry, VarsKind } from './types.ts';
import type { VarsFolders } from './vars-folders.ts';

function priorityOf(group: Group): number {
  return Number(group.vars.findLast((vars) => 'ansible_group_priority' in vars)?.ansible_group_priority ?? 1);
}

/** Answers questions about a tree, remembering each answer until a host is added. */
export class LoadedInventory implements Inventory {
  readonly directory: string | undefined;
  #groups: Record<string, string[]> | undefined;
  readonly #matches = new Map<string, string[]>();
  readonly #variables = new Map<string, Vars>();
  readonly #depths = new Map<Group, number>();

  constructor(
    private readonly tree: Tree,
    private readonly folders: VarsFolders,
    private readonly directories: readonly string[],
    private readonly playbookDirectory: string | undefined,
  ) {
    this.directory = directories[0];
  }

  has(host: string): boolean {
    return this.tree.hosts.has(host);
  }

  fileOf(host: string): string | undefined {
    return this.tree.hosts.get(host)?.file;
  }

  positionOf(kind: 'hosts' | 'groups', name: string): Position | undefined {
    return this.tree[kind].get(name)?.position;
  }

  match(pattern: string): string[] {
    return remember(this.#matches, pattern, () =>
      matchPattern(pattern, { hosts: this.tree.hosts, groups: this.groups() }),
    );
  }

  groups(): Record<string, string[]> {
    this.#groups ??= Object.fromEntries(
      [...this.tree.groups].map(([name, group]) => {
        const hosts = [...reachable([group], 'children')].flatMap((member) => [...member.hosts]);
        return [name, [...new Set(hosts)]];
      }),
    );
    return this.#groups;
  }

  children(group: string): string[] {
    return [...(this.tree.groups.get(group)?.children ?? [])].map(({ name }) => name);
  }

  ownHosts(group: string): string[] {
    return group === 'all' ? [] : [...(this.tree.groups.get(group)?.hosts ?? [])];
  }

  groupNames(host: string): string[] {
    return this.#groupsOf(host)
      .map(({ name }) => name)
      .sort();
  }

  variables(host: string, playbookDirectory = this.playbookDirectory): Vars {
    return remember(this.#variables, `${host}\0${playbookDirectory}`, () => this.#merge(host, playbookDirectory));
  }

  layers(host: string, playbookDirectory = this.playbookDirectory): Vars[] {
    const { tree, folders } = this;
    const directories = this.#directoriesWith(playbookDirectory);
    const groups = this.#groupsOf(host);
    const implicit = LOCALHOST.includes(host) ? [{ ansible_connection: 'local' }] : [];
    return [
      ...[tree.all, ...groups].flatMap((group) => group.vars),
      ...directories.flatMap((directory) => folders.read(directory, 'group_vars', 'all')),
      ...directories.flatMap((directory) => groups.flatMap(({ name }) => folders.read(directory, 'group_vars', name))),
      ...(tree.hosts.get(host)?.vars ?? implicit),
      ...directories.flatMap((directory) => folders.read(directory, 'host_vars', host)),
    ];
  }

  varsEntries(kind: VarsKind): VarsEntry[] {
    const directories = new Set(this.#directoriesWith(this.playbookDirectory));
    return [...directories].flatMap((directory) => this.folders.entries(directory, kind));
  }

  addHost(written: string, groups: readonly string[], vars: Vars): void {
    const { tree } = this;
    const { names, port } = expandHosts(written);
    const given = Object.entries({ ...(port !== undefined && { ansible_port: port }), ...vars });
    const literal = Object.fromEntries(given.map(([key, value]) => [key, mapLeaves(value, neverRendered)]));
    for (const name of names) {
      if (!this.has(name)) tree.addHost(name, tree.all);
      for (const group of groups) tree.addHost(name, tree.group(group));
      tree.hosts.get(name)?.vars.push(literal);
    }
    this.#settle();
  }

  addGroup(group: string, parents: readonly string[]): void {
    const { tree } = this;
    for (const parent of parents) tree.addChild(tree.group(parent), tree.group(group));
    this.#settle();
  }

  copy(): Inventory {
    return new LoadedInventory(this.tree.copy(), this.folders, this.directories, this.playbookDirectory);
  }

  #settle(): void {
    this.tree.settle();
    this.#groups = undefined;
    for (const cache of [this.#matches, this.#variables, this.#depths]) cache.clear();
  }

  #depth(group: Group): number {
    return remember(this.#depths, group, () => Math.max(-1, ...[...group.parents].map((up) => this.#depth(up))) + 1);
  }

  /** The host's groups but `all`, weakest first: by depth, then priority, then name. */
  #groupsOf(host: string): Group[] {
    return [...reachable(this.tree.hosts.get(host)?.groups ?? [], 'parents')]
      .filter((group) => group !== this.tree.all)
      .sort((a, b) => this.#depth(a) - this.#depth(b) || priorityOf(a) - priorityOf(b) || (a.name < b.name ? -1 : 1));
  }

  #directoriesWith(playbookDirectory: string | undefined): string[] {
    return [...this.directories, ...(playbookDirectory === undefined ? [] : [resolve(playbookDirectory)])];
  }

  #merge(host: string, playbookDirectory: string | undefined): Vars {
    const vars = mergeVars(this.layers(host, playbookDirectory));
    delete vars.ansible_group_priority;
    return vars;
  }
}
