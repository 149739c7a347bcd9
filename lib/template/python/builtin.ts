import { didYouMean } from '../../common/suggest.ts';
import { fail } from './errors.ts';
import { spend } from './limits.ts';
import { Dict, isPending, type Named, orPending, type Value } from './values.ts';

/** A filter, test, method or function. The value that it is applied to comes first in `positional`. */
export type Builtin = (positional: Value[], named: Named) => Value;
export type Builtins = Record<string, Builtin>;

/**
 * Binds arguments as Python does. The signature lists names: `name?` is optional, `**name` gathers other named arguments
 * into a Dict, and a final `*name` spreads the rest. An undefined or unknown argument becomes the result, unless
 * `~` before its name says that `body` deals with it.
 */
export function builtin(signature: string, body: (...args: Value[]) => Value): Builtin {
  const parameters = signature
    .split(' ')
    .filter(Boolean)
    .map((word) => ({
      name: word.replace(/\W/g, ''),
      optional: word.endsWith('?'),
      lenient: word.includes('~'),
      stars: word.split('*').length - 1,
    }));
  const names = parameters.filter(({ stars }) => stars === 0).map(({ name }) => name);
  const takesAnyName = parameters.some(({ stars }) => stars === 2);

  return (positional, named) => {
    spend(0.5);
    const others = [...named].filter(([name]) => !names.includes(name));
    const stray = takesAnyName ? undefined : others[0]?.[0];
    if (stray !== undefined) fail(`there is no argument named ${stray}`, didYouMean(stray, names));
    const rest = [...positional];
    const bound: (Value | undefined)[] = [];
    for (const { name, optional, lenient, stars } of parameters) {
      let given: (Value | undefined)[];
      if (stars > 0) given = stars === 1 ? rest.splice(0) : others.map(([, value]) => value);
      else if (rest.length > 0 && named.has(name)) fail(`the argument ${name} is given twice`);
      else given = [rest.length > 0 ? rest.shift() : named.get(name)];
      if (stars === 0 && !optional && given[0] === undefined) fail(`the argument ${name} is missing`);
      const pending = lenient ? undefined : given.find((value) => value !== undefined && isPending(value));
      if (pending !== undefined) return pending;
      for (const value of stars === 2 ? [new Dict(others)] : given) bound.push(value);
    }
    if (rest.length > 0) fail('there are too many arguments');
    // An optional argument that is left out takes the default of `body`'s parameter.
    return orPending(() => body(...(bound as Value[])));
  };
}

export function namedOf(options: Dict): Named {
  return new Map(options.entries().map(([key, value]) => [String(key), value]));
}

export function find(table: Builtins, name: string): Builtin | undefined {
  return Object.hasOwn(table, name) ? table[name] : undefined;
}
