import type { Runtime } from './frame.ts';
import type { Lookup } from './lookup.ts';
import { asArray, asDict, asString, listOf } from './python/coerce.ts';
import { fail } from './python/errors.ts';
import { compileRegex } from './python/regex.ts';
import { str } from './python/text.ts';
import type { Value } from './python/values.ts';
import { Dict, need, typeName } from './python/values.ts';

/** Mappings are merged at every depth, and lists are joined. */
function merged(base: Value, added: Value, path: string, mayOverride: boolean): Value {
  if (Array.isArray(need(base)) && Array.isArray(need(added))) return [...asArray(base), ...asArray(added)];
  if (!(base instanceof Dict && added instanceof Dict)) {
    return mayOverride ? added : fail(`${path} would replace a value`, "Rename the key, or add override='ignore'.");
  }
  const all = base.copy();
  for (const [key, value] of added.entries()) {
    all.set(key, base.has(key) ? merged(base.at(key), value, `${path}.${str(key)}`, mayOverride) : value);
  }
  return all;
}

function matcher(term: string, kind: Value): (name: string) => boolean {
  if (kind === 'prefix') return (name) => name.startsWith(term);
  if (kind === 'suffix') return (name) => name.endsWith(term);
  return kind === 'regex'
    ? (name) => compileRegex(term).test(name)
    : fail('pattern_type must be prefix, suffix or regex');
}

/** The host's own variables, or those of each host in `groups`. */
function holders(options: Dict, runtime: Runtime): Dict[] {
  const groups = listOf(options.at('groups') ?? []).map(str);
  if (groups.length === 0) return [asDict(runtime.global('vars') ?? null)];
  const members = new Set(runtime.environment.matchHosts(groups.join(',')));
  const hostvars = asDict(runtime.variable('hostvars') ?? null);
  return hostvars
    .keys()
    .filter((host) => members.has(str(host)))
    .map((host) => asDict(hostvars.at(host)));
}

export const mergeLookup: Lookup = {
  options: ['groups', 'initial_value', 'override', 'pattern_type'],
  run: (terms, options, runtime) =>
    terms.map((term) => {
      const matches = matcher(asString(term), options.at('pattern_type', 'regex'));
      let all = options.at('initial_value');
      for (const variables of holders(options, runtime)) {
        for (const name of variables.keys().map(str).filter(matches).sort()) {
          const value = variables.at(name);
          const kind = typeName(value);
          if (kind !== 'list' && kind !== 'dict') fail(`${name} is neither a list nor a mapping`);
          if (all !== null && typeName(all) !== kind)
            fail(`${name} is a ${kind}, which cannot be merged with a ${typeName(all)}`);
          all = all === null ? value : merged(all, value, name, options.at('override', 'error') !== 'error');
        }
      }
      return all;
    }),
};
