import type { Options } from '../common/argument-spec/options.ts';
import type { Position, Problem } from '../common/errors.ts';
import type { Vars } from '../common/values.ts';

export type Condition = string | boolean;

/** Keywords that pass from a play, block, role or import to the tasks in it. Values typed `unknown` are unrendered. */
export interface Keywords {
  vars?: Vars;
  when?: Condition[];
  tags?: string[];
  notify?: string[];
  environment?: unknown;
  /** Keyed by the task's name as `ichor doc` lists it. */
  moduleDefaults?: Record<string, unknown>;
  connection?: unknown;
  remoteUser?: unknown;
  become?: unknown;
  becomeUser?: unknown;
  checkMode?: unknown;
  diff?: unknown;
  noLog?: unknown;
  ignoreErrors?: unknown;
  ignoreUnreachable?: unknown;
  anyErrorsFatal?: unknown;
  runOnce?: unknown;
  delegateTo?: unknown;
  delegateFacts?: unknown;
  throttle?: unknown;
  timeout?: unknown;
}

export interface Loop {
  /** Unrendered; must give a list. The loader rewrites `with_*` into this. */
  items: unknown;
  /** Set for `with_NAME`: the items are then the terms of the lookup NAME. */
  lookup?: string;
  variable: string;
  indexVariable?: string;
  label?: unknown;
  pause?: unknown;
  extended?: unknown;
  extendedAllItems?: unknown;
  breakWhen?: Condition[];
}

export interface StepBase {
  name?: string;
  position: Position;
  keywords: Keywords;
  /** For a handler: the topics that it answers besides its name. */
  listen?: string[];
  /** The mapping that the user wrote, whose keys have positions. */
  written?: Vars;
}

export interface TaskStep extends StepBase {
  kind: 'task';
  /** The task's name as `ichor doc` lists it. */
  module: string;
  /** Unrendered parameters, with `args:` and `key=value` text merged in, or one template that gives them all. */
  args: Vars | string;
  /** Where a parameter was written, or else the nearest thing that holds it. */
  positionOf(path: readonly PropertyKey[]): Position;
  register?: string;
  loop?: Loop;
  changedWhen?: Condition[];
  failedWhen?: Condition[];
  until?: Condition[];
  retries?: unknown;
  delay?: unknown;
  async?: unknown;
  poll?: unknown;
}

/** What a role's `argument_specs` declare for the entry point in use. */
export interface RoleSpec {
  entryPoint: string;
  position: Position;
  summary?: string;
  description?: string;
  options: Options;
}

export interface Role {
  name: string;
  path: string;
  defaults: Vars;
  vars: Vars;
  /** Parameters given where the role is listed under `roles:`. */
  params: Vars;
  /** Equal for uses of a role that count as the same. */
  identity: string;
  /** Whether it runs even if the host has had the same role in this play. */
  repeats: boolean;
  /** It is named `ichor.*`. Its tasks bear their own names, and the project's files are sought before its own. */
  shipped?: boolean;
  spec?: RoleSpec;
  /** It came in through another role's `dependencies`. */
  isDependency?: boolean;
  /** `namespace.name`, if it is part of a collection. */
  collection?: string;
}

/** A `block`, and also what `import_tasks`, `import_role` and an entry of `roles:` become. */
export interface BlockStep extends StepBase {
  kind: 'block';
  steps: Step[];
  rescue: Step[];
  always: Step[];
  role?: Role;
}

/** The name of a file or role and, for a role, the files to read in place of `main`. */
export interface Target {
  name: string;
  tasks?: string;
  handlers?: string;
  defaults?: string;
  vars?: string;
}

/** `include_tasks` or `include_role`. */
export interface IncludeStep extends StepBase {
  kind: 'include';
  /** Unrendered. */
  target: Target;
  loop?: Loop;
  /** Keywords under `apply:`, for the included tasks. */
  apply: Keywords;
  /** Loads the rendered target, giving the same steps each time. Throws InputError. */
  load(target: Target): Included;
  /** Like `load`, but leaves mistakes in `problems`. */
  inspect(target: Target): Included;
}

export interface Included {
  /** The path of the file or role. Absent if there is no such thing. */
  source?: string;
  block: BlockStep;
  handlers: Step[];
  /** The roles whose defaults and vars reach the rest of the play. */
  roles: Role[];
  problems: Problem[];
}

export const META_ACTIONS = [
  ...['flush_handlers', 'end_play', 'end_batch', 'end_host', 'end_role'],
  ...['clear_facts', 'clear_host_errors', 'refresh_inventory', 'noop'],
] as const;

export interface MetaStep extends StepBase {
  kind: 'meta';
  action: (typeof META_ACTIONS)[number];
}

export type Step = TaskStep | BlockStep | IncludeStep | MetaStep;

/** An entry of `vars_prompt`. */
export interface Prompt {
  name: string;
  position: Position;
  /** Unrendered, as is `default`. */
  question: string;
  default?: unknown;
  hidden: boolean;
  confirm: boolean;
  /** The arguments of the `password_hash` filter, if the answer is to be hashed. */
  hash?: Vars;
}

/** What ansible.cfg and the flags say of every play that does not come with ichor. */
export interface Settings {
  file?: string;
  rolesPath: readonly string[];
  collectionsPath: readonly string[];
  keywords: Keywords;
  /** Variables that rank below all others. */
  vars: Vars;
  gathering?: 'implicit' | 'explicit' | 'smart';
  strategy?: 'free';
  forceHandlers?: boolean;
}

export interface Play {
  name?: string;
  position: Position;
  /** The mapping that the user wrote, whose keys have positions. */
  written: Vars;
  /** The folder of the file that holds the play: Ansible's `playbook_dir`. */
  directory: string;
  /** It comes with ichor, and `directory` is that of the playbook that imports it. */
  shipped?: boolean;
  /** Unrendered: a pattern or a list of them. */
  hosts: unknown;
  /** With the tags, `when` and `vars` of any `import_playbook` around it. */
  keywords: Keywords;
  /** Each entry lists unrendered alternatives, of which the first that exists is read. */
  varsFiles: string[][];
  /** The roles that are known before the run; their defaults and vars reach the whole play. */
  roles: Role[];
  strategy: 'linear' | 'free';
  order: 'inventory' | 'reverse_inventory' | 'sorted' | 'reverse_sorted';
  serial?: unknown;
  maxFailPercentage?: unknown;
  forceHandlers: boolean;
  settings?: Settings;
  prompts: Prompt[];
  /** The task that gathers the hosts' facts. It is among `preTasks` only if the play asks for them. */
  gatherer?: TaskStep;
  preTasks: Step[];
  /** The play's roles, then its tasks. */
  tasks: Step[];
  postTasks: Step[];
  handlers: Step[];
}

export interface Playbook {
  file: string;
  plays: Play[];
  /** The mistakes found while loading. What could not be understood is left out of `plays`. */
  problems: Problem[];
}

/** Where a playbook's modules may be. It grows as roles and `collections` keywords are read. */
export interface ModuleSources {
  /** Those of playbooks and roles, which may hold `library`, `module_utils` and `collections`. */
  folders: Set<string>;
  collections: Set<string>;
}

/** What the loader must know about tasks. */
export interface TaskNames {
  names(): string[];
  /** The listed name for a name as written, such as `ansible.builtin.debug`. */
  resolve(written: string): string | undefined;
  /** The first of these parameters that Ansible's module of this name takes, and our task does not. */
  lackedParam(name: string, params: readonly string[]): string | undefined;
  /** The name under which a module of Ansible's is loaded. Undefined unless the user has opted in. */
  bridged(written: string): string | undefined;
  seekModulesIn(sources: ModuleSources): void;
}

/** Reads the files that users write: any common encoding, Vault included. Each method throws InputError. */
export interface SourceFiles {
  readText(path: string, use?: 'template'): string;
  /** A YAML mapping of variables. Read once for each path. */
  readVars(path: string): Vars;
}
