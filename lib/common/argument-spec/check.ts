import { didYouMean } from '../suggest.ts';
import { asList, containsUnknown, isMapping, isUnknown, parseBoolean, type Vars } from '../values.ts';
import { CONVERSIONS } from './convert.ts';
import type { Option, Options, OptionType } from './options.ts';

type Path = readonly (string | number)[];

/** A value that does not fit its option. No message holds the value, which may be a secret. */
export interface Misfit {
  path: Path;
  message: string;
  hint?: string;
  missing?: true;
}

const nameOf = (path: Path): string => path.join('.');

function kindOf(value: unknown): string {
  if (value === null) return 'empty';
  if (Array.isArray(value)) return 'a list';
  if (isMapping(value)) return 'a mapping';
  return typeof value === 'string' ? 'this text' : typeof value === 'number' ? 'this number' : 'true or false';
}

function converted(type: OptionType, value: unknown, path: Path, misfits: Misfit[]): unknown {
  if (isUnknown(value) || (type !== 'list' && type !== 'dict' && containsUnknown(value))) return value;
  const { wanted, convert } = CONVERSIONS[type];
  const result = convert(value);
  if (result === undefined) misfits.push({ path, message: `${nameOf(path)} must be ${wanted}, not ${kindOf(value)}` });
  return result;
}

function isChoice(value: unknown, choices: readonly unknown[]): boolean {
  if (containsUnknown([value, choices])) return true;
  // YAML has read `yes` as a boolean, which counts if only one choice can have been meant.
  const spelt = value === 'True' || value === 'False' ? parseBoolean(value) : undefined;
  if (spelt !== undefined && choices.filter((choice) => parseBoolean(choice) === spelt).length === 1) return true;
  // 2.0 has become 2 by now.
  const forms = [value, ...(typeof value === 'string' && /^\d+$/.test(value) ? [`${value}.0`] : [])];
  return choices.some((choice) => forms.some((form) => JSON.stringify(form) === JSON.stringify(choice)));
}

/** Gives the value as its type. */
function checkValue(option: Option, value: unknown, path: Path, misfits: Misfit[]): unknown {
  const { type, elements, choices, options } = option;
  const mayBeNull = !option.required && (option.default ?? null) === null;
  const whole = value === null && mayBeNull ? null : converted(type ?? 'str', value, path, misfits);
  const items = Array.isArray(whole)
    ? whole.map((item, index) => {
        const at = [...path, index];
        return { item: elements ? converted(elements, item, at, misfits) : item, at };
      })
    : [{ item: whole, at: path }];
  for (const { item, at } of items.filter((each) => each.item !== undefined)) {
    if (Array.isArray(choices) && !isChoice(item, choices)) {
      const hint = typeof item === 'string' ? didYouMean(item, choices.map(String)) : undefined;
      misfits.push({ path: at, message: `${nameOf(at)} must be one of ${choices.join(', ')}`, hint });
    }
    if (options && isMapping(item) && (type === 'dict' || elements === 'dict')) checkMapping(option, item, at, misfits);
  }
  return whole;
}

/** What an option says of its keys' relations that does not hold. */
function brokenRules(option: Option, given: Vars, withDefaults: Vars): string[] {
  const among = (names: string[], values = withDefaults): number =>
    names.filter((name) => Object.hasOwn(values, name)).length;
  const isSet = (name: string): boolean => (withDefaults[name] ?? null) !== null;
  return [
    ...(option.mutually_exclusive ?? [])
      .filter((names) => among(names, given) > 1)
      .map((names) => `takes only one of ${names.join(', ')}`),
    ...(option.required_together ?? [])
      .filter((names) => among(names) > 0 && among(names) < names.length)
      .map((names) => `needs all or none of ${names.join(', ')}`),
    ...(option.required_one_of ?? [])
      .filter((names) => among(names) === 0)
      .map((names) => `needs one of ${names.join(', ')}`),
    ...Object.entries(option.required_by ?? {})
      .filter(([key, names]) => isSet(key) && !asList(names).every(isSet))
      .map(([key, names]) => `needs ${asList(names).join(', ')} beside ${key}`),
    ...(option.required_if ?? [])
      .filter(([key, value, names, any]) => withDefaults[key] === value && among(names) < (any ? 1 : names.length))
      .map(([key, , names, any]) => `needs ${names.join(any ? ' or ' : ', ')} for this ${key}`),
  ];
}

function checkMapping(owner: Option, written: Vars, path: Path, misfits: Misfit[]): void {
  const options = Object.entries(owner.options ?? {});
  const realNames = new Map(
    options.flatMap(([name, { aliases }]) => [name, ...(aliases ?? [])].map((each) => [each, name])),
  );
  for (const key of Object.keys(written).filter((each) => !realNames.has(each))) {
    const hint = didYouMean(key, realNames.keys()) ?? `The keys are: ${[...realNames.keys()].join(', ') || 'none'}.`;
    misfits.push({ path: [...path, key], message: `${nameOf([...path, key])} is not declared`, hint });
  }
  const given = Object.fromEntries(Object.entries(written).map(([key, value]) => [realNames.get(key) ?? key, value]));
  const defaults = options.flatMap(([name, option]) =>
    (option.default ?? null) === null ? [] : [[name, option.default]],
  );
  const values: Vars = { ...Object.fromEntries(defaults), ...given };
  for (const [name, option] of options) {
    const at = [...path, name];
    const value = Object.hasOwn(values, name) ? values[name] : undefined;
    if (value === undefined && option.required)
      misfits.push({ path: at, message: `${nameOf(at)} is required`, missing: true });
    else if (option.apply_defaults && (value ?? null) === null) checkMapping(option, {}, at, misfits);
    else if (value !== undefined) values[name] = checkValue(option, value, at, misfits);
  }
  misfits.push(...brokenRules(owner, given, values).map((rule) => ({ path, message: `${nameOf(path)} ${rule}` })));
}

/** What Ansible would refuse among these values. An unknown value fits anything. */
export function misfitsOf(options: Options, values: Vars): Misfit[] {
  const misfits: Misfit[] = [];
  checkMapping({ options }, values, [], misfits);
  return misfits;
}
