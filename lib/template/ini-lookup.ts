import type { IniValue } from '../common/ini.ts';
import { parseIni } from '../common/ini.ts';
import { parseBoolean } from '../common/values.ts';
import { requiredFile } from './files.ts';
import type { Lookup } from './lookup.ts';
import { splitTerm } from './lookup.ts';
import { asString } from './python/coerce.ts';
import { fail } from './python/errors.ts';
import { compileRegex } from './python/regex.ts';
import { str } from './python/text.ts';
import type { Value } from './python/values.ts';

const OPTIONS = [
  'file',
  'section',
  'type',
  're',
  'default',
  'case_sensitive',
  'allow_no_value',
  'allow_none',
  'interpolation',
];
const PROPERTIES = 'java_properties';

/** Replaces `%(name)s` with that key's value, and `%%` with `%`. */
function interpolated(text: string, values: ReadonlyMap<string, IniValue>, depth = 0): string {
  return text.replace(/%(?:\(([^)]+)\)s|(%))?/g, (_, name?: string, percent?: string) => {
    const other = name === undefined || depth > 10 ? undefined : (values.get(name) ?? values.get(name.toLowerCase()));
    if (other) return interpolated(other.text ?? '', values, depth + 1);
    return percent ?? fail('a value holds a % that names no other key', 'Write %%, or add interpolation=false.');
  });
}

export const iniLookup: Lookup = {
  options: OPTIONS,
  run: (terms, given, runtime) =>
    terms.flatMap((term): Value[] => {
      const [key, options] = splitTerm(asString(term), given, OPTIONS);
      const isOn = (name: string, usual = false): boolean => parseBoolean(options.at(name)) ?? usual;
      const path = requiredFile(options.at('file', 'ansible.ini'), 'files', runtime);
      const firstSection = options.at('type') === 'properties' ? PROPERTIES : undefined;
      const caseSensitive = isOn('case_sensitive');
      const allowNoValue = isOn('allow_no_value') || isOn('allow_none');
      const sections = parseIni(runtime.environment.readText(path), path, {
        firstSection,
        caseSensitive,
        allowNoValue,
      });
      const name = firstSection ?? str(options.at('section', 'global'));
      const values = new Map([
        ...(sections.get('DEFAULT') ?? []),
        ...(sections.get(name) ?? fail(`${path} has no section [${name}]`)),
      ]);
      const read = ({ text }: IniValue): Value =>
        text && isOn('interpolation', true) ? interpolated(text, values) : text;
      if (isOn('re'))
        return [...values]
          .filter(([each]) => compileRegex(key, '', 'match').test(each))
          .map(([, value]) => read(value));
      const found = values.get(caseSensitive ? key : key.toLowerCase());
      const value = found ? read(found) : options.at('default', '');
      return value === null ? [] : [value];
    }),
};
