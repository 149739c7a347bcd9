import { didYouMean } from '../../common/suggest.ts';
import { type Builtin, type Builtins, builtin } from '../python/builtin.ts';
import { asDict, asString } from '../python/coerce.ts';
import { fail } from '../python/errors.ts';
import { str } from '../python/text.ts';
import { Dict, type Value } from '../python/values.ts';
import { fromJson, toJson } from './json.ts';
import { fromYaml, toYaml } from './yaml.ts';

const JSON_OPTIONS = ['indent', 'sort_keys', 'ensure_ascii', 'separators', 'vault_to_text', 'preprocess_unsafe'];
const YAML_OPTIONS = ['indent', 'sort_keys', 'width', 'default_flow_style', 'explicit_start', 'explicit_end'];

function writing(
  write: (value: Value, options: Dict) => string,
  allowed: string[],
  usual: Record<string, Value>,
): Builtin {
  return builtin('value indent? **options', (value, indent = usual.indent ?? null, options) => {
    const stray = asDict(options)
      .keys()
      .map(str)
      .find((name) => !allowed.includes(name));
    if (stray !== undefined) fail(`the option ${stray} is not supported`, didYouMean(stray, allowed));
    return write(value, Dict.of({ ...usual, indent }).update(asDict(options)));
  });
}

const safeInHtml = (value: Value, options: Dict): string =>
  toJson(value, options).replace(/[<>&']/g, (character) => `\\u00${character.charCodeAt(0).toString(16)}`);

export const SERIAL_FILTERS: Builtins = {
  to_json: writing(toJson, JSON_OPTIONS, {}),
  to_nice_json: writing(toJson, JSON_OPTIONS, { indent: 4, sort_keys: true }),
  tojson: writing(safeInHtml, [], { sort_keys: true }),
  to_yaml: writing(toYaml, YAML_OPTIONS, {}),
  to_nice_yaml: writing(toYaml, YAML_OPTIONS, { indent: 4, default_flow_style: false }),
  from_json: builtin('value', (value) => fromJson(asString(value))),
  from_yaml: builtin('value', (value) => {
    if (typeof value !== 'string') return value;
    const documents = fromYaml(value);
    return documents.length > 1
      ? fail('the text holds several documents', 'Use from_yaml_all.')
      : (documents[0] ?? null);
  }),
  from_yaml_all: builtin('value', (value) => (typeof value === 'string' ? fromYaml(value) : (value ?? []))),
};
