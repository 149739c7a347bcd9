import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Position } from '../common/errors.ts';
import { mapLeaves, remember, type Vars } from '../common/values.ts';
import { mergeVars } from '../playbook/positions.ts';
import { neverRendered } from '../playbook/yaml/parse.ts';
import { Computed } from '../template/types.ts';
import { expandHosts } from './host-range.ts';
import { LOCALHOST, matchPattern } from './patterns.ts';
import { type Group, reachable, type Tree } from './tree.ts';
import type { Inventory, VarsEntry, VarsKind } from './types.ts';
import type { VarsFolders } from './vars-folders.ts';

function priorityOf(group: Group): number {
  return Number(group.vars.findLast((vars) => 'ansible_group_priority' in vars)?.ansible_group_priority ?? 1);
}

export interface Content {
  tree: Tree;
  folders: VarsFolders;
}

interface Origin {
  sources: readonly string[];
  directories: readonly string[];
  playbookDirectory: string | undefined;
  read(): Promise<Content>;
}

/** Answers questions about a tree, remembering each answer until a host is added. */
export class LoadedInventory implements Inventory {
  readonly directory: string | undefined;
  #groups: Record<string, string[]> | undefined;
  readonly #matches = new Map<string, string[]>();
  readonly #variables = new Map<string, Vars>();
  readonly #depths = new Map<Group, number>();

  readonly sources: readonly string[];

  constructor(
    private content: Content,
    private readonly origin: Origin,
    private readonly additions: ((inventory: Inventory) => void)[] = [],
  ) {
    this.directory = origin.directories[0];
    this.sources = origin.sources;
  }

  private get tree(): Tree {
    return this.content.tree;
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

  variables(host: string, playbookDirectory = this.origin.playbookDirectory): Vars {
    return remember(this.#variables, `${host}\0${playbookDirectory}`, () => this.#merge(host, playbookDirectory));
  }

  layers(host: string, playbookDirectory = this.origin.playbookDirectory): Vars[] {
    const { tree, folders } = this.content;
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
    const directories = new Set(this.#directoriesWith(this.origin.playbookDirectory));
    return [...directories].flatMap((directory) => this.content.folders.entries(directory, kind));
  }

  addHost(written: string, groups: readonly string[], vars: Vars): boolean {
    const { tree } = this;
    const { names, port } = expandHosts(written);
    const given = Object.entries({ ...(port !== undefined && { ansible_port: port }), ...vars });
    const literal = Object.fromEntries(given.map(([key, value]) => [key, mapLeaves(value, neverRendered)]));
    const isNew = names.some((name) => !this.#hasAll(name, groups, given));
    for (const name of names) {
      if (!this.has(name)) tree.addHost(name, tree.all);
      for (const group of groups) tree.addHost(name, tree.group(group));
      tree.hosts.get(name)?.vars.push(literal);
    }
    this.additions.push((inventory) => inventory.addHost(written, groups, vars));
    this.#settle();
    return isNew;
  }

  addGroup(group: string, parents: readonly string[]): boolean {
    const { tree } = this;
    const isNew = parents.some((parent) => !this.children(parent).includes(group));
    for (const parent of parents) tree.addChild(tree.group(parent), tree.group(group));
    this.additions.push((inventory) => inventory.addGroup(group, parents));
    this.#settle();
    return isNew;
  }

  async refresh(): Promise<void> {
    this.content = await this.origin.read();
    this.#settle();
    for (const add of this.additions.splice(0)) add(this);
  }

  copy(): Inventory {
    return new LoadedInventory({ ...this.content, tree: this.tree.copy() }, this.origin, [...this.additions]);
  }

  #hasAll(name: string, groups: readonly string[], vars: [string, unknown][]): boolean {
    const host = this.tree.hosts.get(name);
    const own = mergeVars(host?.vars ?? []);
    const read = (value: unknown): unknown =>
      mapLeaves(value, (leaf) => (leaf instanceof Computed ? leaf.read() : leaf));
    return (
      host !== undefined &&
      groups.every((group) => this.tree.groups.get(group)?.hosts.has(name)) &&
      vars.every(([key, value]) => isDeepStrictEqual(read(own[key]), read(value)))
    );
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
    return [...this.origin.directories, ...(playbookDirectory === undefined ? [] : [resolve(playbookDirectory)])];
  }

  #merge(host: string, playbookDirectory: string | undefined): Vars {
    const vars = mergeVars(this.layers(host, playbookDirectory));
    delete vars.ansible_group_priority;
    return vars;
  }
}
