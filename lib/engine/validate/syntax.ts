import type { Position, Problem } from '../../common/errors.ts';
import { isMapping } from '../../common/values.ts';
import { isTemplate } from '../../playbook/entry.ts';
import { positionIn } from '../../playbook/positions.ts';
import type { Step } from '../../playbook/types.ts';
import { expressionProblems, templateProblems } from '../../template/index.ts';
import type { Outline } from '../model/outline.ts';
import { namesIn } from '../scope/origin.ts';
import type { Definitions } from './subject.ts';
import type { WrittenVariables } from './written-variables.ts';

const CONDITIONS = ['when', 'changed_when', 'failed_when', 'until'];
const TEMPLATED = [
  ...['name', 'hosts', 'serial', 'max_fail_percentage', 'vars_files', 'environment', 'module_defaults', 'connection'],
  ...['remote_user', 'become', 'become_user', 'check_mode', 'diff', 'no_log', 'ignore_errors', 'any_errors_fatal'],
  ...['run_once', 'throttle', 'timeout', 'notify', 'delegate_to', 'delegate_facts', 'retries', 'delay'],
  ...['ignore_unreachable', 'async', 'poll', 'vars_prompt'],
];
/** The parameters that are expressions without braces. */
const EXPRESSIONS: Record<string, string> = { assert: 'that', debug: 'var' };
/** Variables that the engine and the connections read although no template names them. */
const ALWAYS_READ = /^(ansible_|cluster_name$)/;

/** Parses templates and expressions, noting the variables that they use. */
class SyntaxCheck {
  readonly problems: Problem[] = [];
  readonly used = new Set<string>();
  readonly #parsed = new Map<string, readonly Problem[]>();

  constructor(private readonly defined: readonly string[]) {}

  /** Variables can also be chosen by a pattern, through the varnames lookup. */
  #noteUses(text: string): void {
    for (const name of namesIn(text)) this.used.add(name);
    for (const [, prefix = ''] of text.matchAll(/varnames['"]\s*,\s*['"]\^(\w+)/g)) {
      for (const name of this.defined) if (name.startsWith(prefix)) this.used.add(name);
    }
  }

  value(value: unknown, position: Position | undefined, asExpression = false): void {
    if (Array.isArray(value) || isMapping(value)) {
      for (const [key, item] of Object.entries(value))
        this.value(item, positionIn(value, key) ?? position, asExpression);
      return;
    }
    if (typeof value !== 'string' || !(asExpression || isTemplate(value))) return;
    let found = this.#parsed.get(value);
    if (!found) {
      found = isTemplate(value) ? templateProblems(value) : expressionProblems(value);
      this.#parsed.set(value, found);
      this.#noteUses(value);
    }
    this.problems.push(...found.map(({ message, hint }) => ({ message, hint, position })));
  }

  keywords(written: unknown, position: Position): void {
    if (!isMapping(written)) return;
    for (const key of [...TEMPLATED, ...CONDITIONS]) {
      this.value(written[key], positionIn(written, key) ?? position, CONDITIONS.includes(key));
    }
  }

  step(step: Step, definitions: Definitions): void {
    const { written, position } = step;
    this.keywords(written, position);
    if (step.kind !== 'task' && step.kind !== 'include') return;
    if (step.loop) {
      const { items, lookup, label, pause, breakWhen } = step.loop;
      const at = positionIn(written, lookup === undefined ? 'loop' : `with_${lookup}`) ?? position;
      this.value(items, at);
      if (lookup !== undefined && lookup !== 'items') this.value(`query(${JSON.stringify(lookup)})`, at, true);
      this.value([label, pause], positionIn(written, 'loop_control'));
      this.value(breakWhen, positionIn(written, 'loop_control'), true);
    }
    if (step.kind === 'include') return void this.value(step.target, position);
    if (typeof step.args === 'string') return void this.value(step.args, step.positionOf([]));
    const definition = definitions.get(step.module);
    for (const variable of Object.values(definition?.defaultsFrom ?? {})) this.used.add(variable);
    for (const [param, value] of Object.entries(step.args)) {
      const isExpression = EXPRESSIONS[step.module] === param;
      if (isExpression || !definition?.unrenderedParams?.includes(param)) {
        this.value(value, step.positionOf([param]), isExpression);
      }
    }
  }
}

/** Mistakes in templates and conditions. As variables are lazy, only those that something uses are checked. */
export function syntaxProblems({ plays }: Outline, definitions: Definitions, { byName }: WrittenVariables): Problem[] {
  const check = new SyntaxCheck([...byName.keys()]);
  for (const { play, steps } of plays) {
    check.keywords(play.written, play.position);
    check.value(play.keywords.when, play.position, true);
    for (const step of steps) check.step(step, definitions);
  }
  for (const name of byName.keys()) if (ALWAYS_READ.test(name)) check.used.add(name);
  // The set grows while it is walked, as variables use other variables.
  for (const name of check.used) {
    for (const [value, holder] of byName.get(name) ?? []) check.value(value, positionIn(holder, name));
  }
  return check.problems;
}
