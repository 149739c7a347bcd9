import { dirname } from 'node:path';
import { IchorError } from '../../common/errors.ts';
import { asList, containsUnknown, UNKNOWN, type Vars } from '../../common/values.ts';
import type { Play } from '../../playbook/types.ts';
import { findVarsFile } from '../../playbook/vars-folder.ts';
import { createScope } from '../../template/index.ts';
import {
  Computed,
  HostNames,
  type Layer,
  LazyMapping,
  type LookupEnvironment,
  type Scope,
} from '../../template/types.ts';
import { type Frame, inPlayOrder, playFrame, playName, searchPath } from '../model/frame.ts';
import type { RunOptions } from '../model/options.ts';
import type { LazyResults, PlayProgress, Run, RunVariables } from '../model/run.ts';

const written = (values: Vars): Layer => ({ values, templated: true });
const given = (values: Vars): Layer => ({ values, templated: false });

type VariableOptions = Pick<
  RunOptions,
  'inventory' | 'files' | 'selection' | 'extraVars' | 'overrides' | 'check' | 'diff' | 'verbosity' | 'forks'
>;

/** Puts a host's variables in Ansible's order of precedence. */
export class VariableStore implements RunVariables {
  readonly provided: Vars = {};
  progress: PlayProgress = { all: [], active: () => [], batch: () => [] };
  readonly #facts = new Map<string, Vars>();
  readonly #included = new Map<string, Vars>();
  readonly #hostvarsOfFrames = new WeakMap<Frame, LazyMapping>();
  readonly #groups = new LazyMapping(
    () => Object.keys(this.options.inventory.groups()),
    (name) => {
      const groups = this.options.inventory.groups();
      return Object.hasOwn(groups, name) ? new HostNames(() => groups[name] ?? []) : undefined;
    },
  );

  constructor(
    private readonly options: VariableOptions,
    private readonly lookups: (frame: Frame) => LookupEnvironment,
    private readonly rehearsal?: Run['rehearsal'],
  ) {}

  learners(): string[] {
    return [...new Set([...this.#facts.keys(), ...this.#included.keys()])];
  }

  inherit(other: RunVariables): void {
    Object.assign(this.provided, other.provided);
    for (const host of other.learners()) {
      Object.assign(this.facts(host), other.facts(host));
      Object.assign(this.included(host), other.included(host));
    }
  }

  facts(host: string): Vars {
    return entryOf(this.#facts, host);
  }

  included(host: string): Vars {
    return entryOf(this.#included, host);
  }

  scope(host: string | undefined, frame: Frame, lazyResults?: LazyResults): Scope {
    const { play } = frame;
    const roles = [...play.roles, ...frame.roles];
    const lookups = this.lookups(frame);
    const lower = [
      ...(host === undefined ? [] : [given({ ansible_host: host })]),
      ...roles.map((role) => written(role.defaults)),
      ...(host === undefined ? [] : [written(this.options.inventory.variables(host, play.directory))]),
      written(play.keywords.vars ?? {}),
    ];
    const upper = [
      ...roles.map((role) => written(role.vars)),
      ...frame.vars.map(written),
      ...(host === undefined ? [] : this.#learned(host, lazyResults)),
      ...frame.params,
      ...this.#highest(host, frame),
      given(this.#playMagic(frame, lazyResults)),
    ];
    for (const alternatives of play.varsFiles) {
      const values = this.#varsFile(alternatives, play, createScope([...lower, ...upper], lookups), host);
      lower.push(written(values));
    }
    return createScope([...lower, ...upper], lookups);
  }

  playHosts(play: Play): string[] {
    return inPlayOrder(play, this.matchedHosts(play));
  }

  matchedHosts(play: Play): string[] {
    const patterns = this.scope(undefined, playFrame(play)).render(play.hosts);
    if (containsUnknown(patterns)) return [];
    return [...this.options.inventory.match(asList(patterns).flat().join(','))];
  }

  #learned(host: string, lazyResults: LazyResults | undefined): Layer[] {
    return [written(this.included(host)), given(lazyResults?.(host) ?? {}), given(this.#watched(this.facts(host)))];
  }

  /** A rehearsal's results may differ from the run's, so it notes when one is read. */
  #watched(facts: Vars): Vars {
    const { rehearsal } = this;
    if (!rehearsal) return facts;
    return new Proxy(facts, {
      get(target, name) {
        if (name in target) rehearsal.guesses += 1;
        return Reflect.get(target, name);
      },
    });
  }

  #highest(host: string | undefined, frame: Frame): Layer[] {
    const { inventory, extraVars, overrides, check, diff, verbosity, selection, forks } = this.options;
    const magic: Vars = {
      groups: this.#groups,
      // Empty, as in Ansible when nothing is gathered.
      ansible_facts: {},
      playbook_dir: frame.play.directory,
      // What a playbook keeps out of a dry run can be neither planned nor ruled out.
      ansible_check_mode: this.rehearsal ? UNKNOWN : check,
      ansible_diff_mode: diff,
      ansible_verbosity: verbosity,
      ansible_forks: forks,
      ansible_run_tags: selection.tags.length > 0 ? selection.tags : ['all'],
      ansible_skip_tags: selection.skipTags,
    };
    if (selection.limit !== undefined) magic.ansible_limit = selection.limit;
    if (inventory.directory !== undefined) magic.inventory_dir = inventory.directory;
    if (host !== undefined) {
      const file = inventory.fileOf(host);
      if (file !== undefined) Object.assign(magic, { inventory_file: file, inventory_dir: dirname(file) });
      magic.inventory_hostname = host;
      magic.inventory_hostname_short = /^[\d.]+$/.test(host) ? host : host.split('.')[0];
      magic.group_names = new Computed(() => inventory.groupNames(host));
    }
    return [written(extraVars), given(overrides), given(this.provided), given(magic)];
  }

  #playMagic(frame: Frame, lazyResults: LazyResults | undefined): Vars {
    const { all, active, batch } = this.progress;
    const role = frame.roles.at(-1);
    const roleNames = frame.play.roles.map(({ name }) => name);
    return {
      hostvars: this.#hostvars(frame, lazyResults),
      ansible_play_name: playName(frame.play),
      ansible_play_hosts_all: new HostNames(() => all),
      ansible_play_hosts: new HostNames(active),
      ansible_play_batch: new HostNames(batch),
      play_hosts: new HostNames(batch),
      ansible_search_path: new Computed(() => searchPath(frame)),
      role_names: roleNames,
      ansible_role_names: roleNames,
      ansible_play_role_names: roleNames,
      ...(role && { role_name: role.name, ansible_role_name: role.name, role_path: role.path }),
    };
  }

  /** Each host's entry renders in that host's own scope, without the play's variables. */
  #hostvars(frame: Frame, lazyResults: LazyResults | undefined): LazyMapping {
    const { inventory } = this.options;
    const shared = lazyResults ? undefined : this.#hostvarsOfFrames.get(frame);
    if (shared) return shared;
    // By the host's variables, which add_host replaces.
    const entries = new WeakMap<Vars, LazyMapping>();
    const hostvars: LazyMapping = new LazyMapping(
      () => inventory.groups().all ?? [],
      (host) => {
        if (!inventory.has(host) && host !== 'localhost') return undefined;
        const variables = inventory.variables(host, frame.play.directory);
        const known = entries.get(variables);
        if (known) return known;
        const layers = [
          written(variables),
          ...this.#learned(host, lazyResults),
          ...this.#highest(host, frame),
          given({ hostvars }),
        ];
        const all = createScope(layers, this.lookups(frame)).asMapping();
        const entry = new LazyMapping(() => all.keys().filter((name) => name !== 'hostvars'), all.get);
        entries.set(variables, entry);
        return entry;
      },
    );
    if (!lazyResults) this.#hostvarsOfFrames.set(frame, hostvars);
    return hostvars;
  }

  #varsFile(alternatives: string[], play: Play, scope: Scope, host: string | undefined): Vars {
    try {
      const names = alternatives.map((name) => String(scope.render(name)));
      const path = findVarsFile(play.directory, names);
      if (path !== undefined) return this.options.files.readVars(path);
      throw new IchorError(`vars_files: ${names.join(' or ')} does not exist`, {
        hint: `Relative paths start at ${play.directory}.`,
        position: play.position,
      });
    } catch (error) {
      // The name may need a host's variables, and the play's own keywords are rendered without a host.
      if (host === undefined && alternatives.some((name) => name.includes('{{'))) return {};
      throw error;
    }
  }
}

function entryOf(store: Map<string, Vars>, host: string): Vars {
  const entry: Vars = store.get(host) ?? Object.create(null);
  store.set(host, entry);
  return entry;
}
