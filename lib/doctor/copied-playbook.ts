import { createHash } from 'node:crypto';
import { dirname, join, relative } from 'node:path';
import { stringify } from 'yaml';
import { someLeaf, type Vars } from '../common/values.ts';
import { isTemplate } from '../playbook/entry.ts';
import { loadPlaybook } from '../playbook/index.ts';
import { mergeVars, positionIn } from '../playbook/positions.ts';
import { SHIPPED_PREFIX, shippedPlaybooks } from '../playbook/shipped.ts';
import type { Play } from '../playbook/types.ts';
import type { Project } from '../project/project.ts';
import type { Findings } from './findings.ts';
import { RELEASED_PLAYBOOKS, type ReleasedPlaybook } from './released-playbooks.ts';

const shownPath = (path: string): string => relative('.', path);

/** Equal for one text, whatever its encoding and line ends. */
function digestOf({ files }: Project, path: string): string | undefined {
  try {
    return createHash('sha256').update(files.read(path).text.replace(/\r\n?/g, '\n')).digest('hex').slice(0, 32);
  } catch {
    // What is missing or unreadable is no copy.
    return undefined;
  }
}

const asLines = (vars: Vars): string[] =>
  stringify(vars, { lineWidth: 0 })
    .trimEnd()
    .split('\n')
    .map((line) => `  ${line}`);

/** The inventory's variables for each host of these plays. */
function variablesByHost({ inventory }: Project, plays: readonly Play[]): Map<string, Vars> {
  return new Map(
    plays.flatMap(({ hosts, directory }) =>
      inventory.match(String(hosts)).map((host) => [host, inventory.variables(host, directory)] as const),
    ),
  );
}

/** The lines that keep the shipped roles' defaults from reaching hosts that had no value. */
function linesToAdd({ unset = {} }: ReleasedPlaybook, hosts: Map<string, Vars>, home: string): string[] {
  return Object.entries(unset).flatMap(([name, value]) => {
    const lacking = [...hosts].filter(([, vars]) => !Object.hasOwn(vars, name)).map(([host]) => host);
    if (lacking.length === 0) return [];
    // group_vars/all would outrank the value that a group has in the hosts file.
    const where =
      lacking.length === hosts.size
        ? `to ${shownPath(join(home, 'group_vars/all.yaml'))}`
        : `for each of ${lacking.join(', ')}`;
    return [`First add "${name}: ${JSON.stringify(value)}" ${where}, or the shipped default would apply.`];
  });
}

function uses(value: unknown, name: string): boolean {
  const mention = new RegExp(`(?<![\\w.])${name}\\b`);
  return someLeaf(
    value,
    (leaf) => isTemplate(leaf) && (leaf.match(/\{[{%].*?[}%]\}/gs) ?? []).some((code) => mention.test(code)),
  );
}

/** The variables of the copy's plays that the shipped playbook no longer has. */
function privateVariables(project: Project, name: string, plays: readonly Play[]): Vars {
  const shipped = loadPlaybook(shippedPlaybooks().get(name) ?? '', { files: project.files, tasks: project.catalog });
  const kept = mergeVars(
    shipped.plays.flatMap(({ keywords, roles }) => [keywords.vars ?? {}, ...roles.map(({ vars }) => vars)]),
  );
  const own = plays.flatMap(({ keywords }) => Object.entries(keywords.vars ?? {}));
  return Object.fromEntries(own.filter(([key]) => !Object.hasOwn(kept, key)));
}

/** A private variable with those that it is made of. */
function definitionOf(name: string, privates: Vars): Vars {
  const needed = new Set([name]);
  for (const each of needed)
    for (const other of Object.keys(privates)) if (uses(privates[each], other)) needed.add(other);
  return Object.fromEntries([...needed].map((each) => [each, privates[each]]));
}

function warnOfPrivateUses(findings: Findings, file: string, privates: Vars, hosts: Map<string, Vars>): void {
  for (const name of Object.keys(privates)) {
    for (const vars of hosts.values()) {
      for (const user of Object.keys(vars).filter((key) => uses(vars[key], name))) {
        const position = positionIn(vars, user);
        const message = `${user}${position ? ` at ${shownPath(position.file)}:${position.line}` : ''} uses ${name}, which is private to ${shownPath(file)}`;
        const lead = Object.hasOwn(vars, name)
          ? `The copy hides the inventory's own ${name}, and the shipped playbook does not. To keep today's value, set:`
          : 'The shipped playbook has no such variable: its own are named ichor_*. Before the swap, add to the inventory:';
        findings.add('warning', 'playbook', message, [lead, ...asLines(definitionOf(name, privates))].join('\n'));
      }
    }
  }
}

function adviseSwap(project: Project, findings: Findings, file: string, released: ReleasedPlaybook): void {
  const { name, reads = {} } = released;
  const plays = project.playbook.plays.filter(({ position }) => position.file === file);
  const hosts = variablesByHost(project, plays);
  const leftOver = Object.keys(reads).filter((path) => dirname(path) !== '.');
  const steps = [
    ...linesToAdd(released, hosts, project.inventory.directory ?? dirname(file)),
    `Replace all of ${shownPath(file)} with this line:`,
    `  - import_playbook: ${SHIPPED_PREFIX}${name}`,
    ...(leftOver.length > 0
      ? [`Delete ${leftOver.join(' and ')} beside it, unless another playbook of yours needs that.`]
      : []),
    ...(name === 'restore' ? [] : ['A run with --check should then find the same as it does now.']),
  ];
  const message = `${shownPath(file)} is an unedited copy of an earlier release's ${name}.yaml, so no fix reaches it`;
  findings.add('warning', 'playbook', message, steps.join('\n'));
  warnOfPrivateUses(findings, file, privateVariables(project, name, plays), hosts);
}

/** Finds unedited copies of shipped playbooks, and says how to import those in their place with no change to the cluster. */
export function checkCopiedPlaybooks(project: Project, findings: Findings): void {
  const { file: top, plays } = project.playbook;
  const shipped = shippedPlaybooks();
  const own = new Set([top, ...plays.map(({ position }) => position.file), join(dirname(top), 'restore.yaml')]);
  for (const path of shipped.values()) own.delete(path);
  for (const file of own) {
    const digest = digestOf(project, file);
    const released = RELEASED_PLAYBOOKS.find(
      (each) =>
        each.digest === digest &&
        Object.entries(each.reads ?? {}).every(([path, sum]) => digestOf(project, join(dirname(file), path)) === sum),
    );
    const [current] = [...shipped].find(([, path]) => digestOf(project, path) === digest) ?? [];
    if (current !== undefined) {
      const hint = `If you do not mean to edit it, "- import_playbook: ${SHIPPED_PREFIX}${current}" does the same and stays up to date.`;
      findings.add('ok', 'playbook', `${shownPath(file)} is an unedited copy of the shipped ${current}.yaml`, hint);
    } else if (released) adviseSwap(project, findings, file, released);
  }
}
