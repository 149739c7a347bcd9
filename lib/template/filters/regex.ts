import { expandReplacement, groupOf } from '../../common/python-regex.ts';
import type { Builtins } from '../python/builtin.ts';
import { asDict, asInteger, asString, truthy } from '../python/coerce.ts';
import { fail } from '../python/errors.ts';
import { checkItems } from '../python/limits.ts';
import { compileRegex } from '../python/regex.ts';
import { joined, repr } from '../python/text.ts';
import { tuple, type Value } from '../python/values.ts';
import { onText } from './strings.ts';

export const regexFlags = (ignoreCase: Value, multiline: Value): string =>
  (truthy(ignoreCase) ? 'i' : '') + (truthy(multiline) ? 'm' : '');

function allMatches(text: string, pattern: Value, flags: string): RegExpExecArray[] {
  const matches = compileRegex(asString(pattern), flags).execAll(text);
  checkItems(matches.length);
  return matches;
}

function substitute(
  text: string,
  pattern: Value = '',
  replacement: Value = '',
  ignoreCase: Value = false,
  multiline: Value = false,
  count: Value = 0,
  mandatory: Value = 0,
): string {
  const matches = allMatches(text, pattern, regexFlags(ignoreCase, multiline)).slice(0, asInteger(count) || undefined);
  if (truthy(mandatory) && matches.length !== asInteger(mandatory)) {
    fail(`the pattern should match ${asInteger(mandatory)} times, but matches ${matches.length} times`);
  }
  let end = 0;
  const replaced = joined(matches, '', (match) => {
    const before = text.slice(end, match.index);
    end = match.index + match[0].length;
    return before + expandReplacement(asString(replacement), match, fail);
  });
  return replaced + text.slice(end);
}

function search(text: string, pattern: Value, named: Value, ...groups: Value[]): Value {
  const flags = regexFlags(asDict(named).at('ignorecase'), asDict(named).at('multiline'));
  const references = groups.map((group) => {
    const [, name, number] = /^\\(?:g<(\w+)>|(\d+))/.exec(asString(group)) ?? [];
    return name ?? number ?? fail(`${repr(group)} is not a group`, 'Write \\1 or \\g<name>.');
  });
  const match = compileRegex(asString(pattern), flags).exec(text);
  if (!match) return null;
  return references.length === 0 ? match[0] : references.map((reference) => groupOf(match, reference, fail));
}

export const REGEX_FILTERS: Builtins = {
  regex_replace: onText('pattern? replacement? ignorecase? multiline? count? mandatory_count?', substitute),
  regex_search: onText('regex **options *groups', search),
  regex_findall: onText('regex multiline? ignorecase?', (text, pattern, multiline = false, ignoreCase = false) =>
    allMatches(text, pattern, regexFlags(ignoreCase, multiline)).map(([whole, ...groups]) => {
      if (groups.length > 1) return tuple(groups.map((group) => group ?? ''));
      return groups.length === 0 ? whole : (groups[0] ?? '');
    }),
  ),
  regex_escape: onText('re_type?', (text, dialect = 'python') => {
    if (dialect !== 'python' && dialect !== 'posix_basic') fail('re_type must be python or posix_basic');
    return text.replace(dialect === 'python' ? /[()[\]{}?*+\-|^$\\.&~# \t\n\r\v\f]/g : /[\][.^$*\\]/g, '\\$&');
  }),
};
