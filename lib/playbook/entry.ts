import type { Position, Problem } from '../common/errors.ts';
import { didYouMean } from '../common/suggest.ts';
import { asList, isMapping, parseBoolean, type Vars } from '../common/values.ts';
import { Carried } from '../template/data.ts';
import { isTemplate as hasTemplate } from '../template/index.ts';
import { positionIn } from './positions.ts';
import type { Condition } from './types.ts';
import { unsupportedKeyword } from './unsupported.ts';

export function isTemplate(value: unknown): value is string {
  return typeof value === 'string' && hasTemplate(value);
}

const isWord = (value: unknown): value is string | number => typeof value === 'string' || typeof value === 'number';

/** A mapping that a user wrote, such as a play or a task. Reading a key of the wrong type notes a problem. */
export class Entry {
  constructor(
    readonly values: Vars,
    readonly position: Position,
    private readonly problems: Problem[],
  ) {}

  get keys(): string[] {
    return Object.keys(this.values);
  }

  has(key: string): boolean {
    return Object.hasOwn(this.values, key);
  }

  /** An empty value counts as unset. */
  get(key: string): unknown {
    const value = this.has(key) ? this.values[key] : undefined;
    return value instanceof Carried ? value.read() : (value ?? undefined);
  }

  at(key: string): Position {
    return positionIn(this.values, key) ?? this.position;
  }

  report(key: string, problem: Problem): undefined {
    this.problems.push({ ...problem, position: this.at(key) });
    return undefined;
  }

  /** Refuses each key that is not listed. `where` completes "unknown keyword ...". */
  allowOnly(allowed: readonly string[], where: string, otherwise?: string): void {
    for (const key of this.keys.filter((each) => !allowed.includes(each))) {
      const hint = didYouMean(key, allowed) ?? otherwise;
      this.report(key, unsupportedKeyword(key) ?? { message: `unknown keyword "${key}" ${where}`, hint });
    }
  }

  text(key: string): string | undefined {
    const value = this.get(key);
    if (value === undefined || isWord(value)) return value?.toString();
    return this.report(key, { message: `${key} must be text`, hint: 'Put it in quotes.' });
  }

  words(key: string): string[] | undefined {
    if (this.get(key) === undefined) return undefined;
    const words = asList(this.get(key)).flat();
    if (words.every(isWord)) return words.map(String);
    return this.report(key, { message: `${key} must be text or a list of texts`, hint: 'Put each in quotes.' });
  }

  /** A boolean, or a template that is left for the run. */
  flag(key: string): boolean | string | undefined {
    const value = this.get(key);
    if (value === undefined || isTemplate(value)) return value;
    const hint = typeof value === 'string' ? `For an expression, write "{{ ${value} }}".` : undefined;
    return parseBoolean(value) ?? this.report(key, { message: `${key} must be true or false`, hint });
  }

  /** A boolean that is needed before the run. */
  fixedFlag(key: string): boolean | undefined {
    const value = this.flag(key);
    return typeof value === 'string' ? this.report(key, { message: `${key} cannot be a template` }) : value;
  }

  number(key: string): unknown {
    const value = this.get(key);
    if (value === undefined || isTemplate(value) || (isWord(value) && value !== '' && Number(value) >= 0)) return value;
    return this.report(key, { message: `${key} must be a number that is not negative` });
  }

  choice<Choice extends string>(key: string, choices: readonly Choice[]): Choice | undefined {
    const written = this.text(key);
    const chosen = choices.find((choice) => choice === written?.replace(/^ansible\.builtin\./, ''));
    if (written === undefined || chosen) return chosen;
    const hint = didYouMean(written, choices) ?? `Use one of: ${choices.join(', ')}.`;
    return this.report(key, { message: `ichor does not support "${key}: ${written}"`, hint });
  }

  variableName(key: string): string | undefined {
    const name = this.text(key);
    if (name === undefined || /^[A-Za-z_]\w*$/.test(name)) return name;
    const hint = 'Use letters, digits and underscores, and do not start with a digit.';
    return this.report(key, { message: `${key}: "${name}" is not a valid variable name`, hint });
  }

  conditions(key: string): Condition[] | undefined {
    const written = asList(this.get(key)).flat();
    if (written.length === 0) return undefined;
    if (written.every((item) => isWord(item) || typeof item === 'boolean')) {
      return written.map((item) => (typeof item === 'boolean' ? item : String(item)));
    }
    const hint = 'A condition that holds ": " must be in quotes.';
    return this.report(key, { message: `${key} must be a condition or a list of conditions`, hint });
  }

  mapping(key: string): Entry | undefined {
    const value = this.get(key);
    if (value === undefined) return undefined;
    if (isMapping(value)) return this.inner(value, key);
    return this.report(key, { message: `${key} must be a mapping`, hint: 'Write name: value lines, with no dashes.' });
  }

  /** An entry for values that were written under one of this one's keys. */
  inner(values: Vars, key: string): Entry {
    return new Entry(values, this.at(key), this.problems);
  }
}

/** The mappings in a list of plays, tasks or roles. `short` names the key that a bare word stands for. */
export function entriesOf(list: unknown, noun: string, at: Position, problems: Problem[], short?: string): Entry[] {
  if (list === undefined || list === null) return [];
  if (!Array.isArray(list)) {
    problems.push({ message: `expected a list of ${noun}s`, hint: `Start each ${noun} with "- ".`, position: at });
    return [];
  }
  return list.flatMap((item: unknown, index) => {
    const position = positionIn(list, index) ?? at;
    if (isMapping(item)) return [new Entry(item, position, problems)];
    if (short !== undefined && isWord(item)) return [new Entry({ [short]: item }, position, problems)];
    const hint = 'Write key: value, with a space after the colon.';
    problems.push({ message: `a ${noun} must be a mapping`, hint, position });
    return [];
  });
}
