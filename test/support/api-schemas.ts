import { readFileSync } from 'node:fs';
import { join } from 'node:path';

const FILES = { 8: 'api-schema-8.json', 9: 'api-schema.json' };
const SHAPES = { boolean: /^[01]$/, integer: /^-?\d+$/, number: /^-?\d+(\.\d+)?$/ };

/** The published schemas are not part of this project. Without them the check is skipped. */
export const schemaFolder = process.env.ICHOR_API_SCHEMAS;

let loaded = null;

function schemas() {
  loaded ??= Object.entries(FILES).map(([version, file]) => {
    const calls = Object.entries(JSON.parse(readFileSync(join(schemaFolder, file), 'utf8'))).map(([name, call]) => {
      const source = name.replace(
        /\{(\w+)\}/g,
        (_, key) => `(?<${key}>${['volume', 'cidr'].includes(key) ? '.+' : '[^/]+'})`,
      );
      return { name, pattern: new RegExp(`^${source}$`), properties: call.parameters?.properties ?? {} };
    });
    return { version, calls };
  });
  return loaded;
}

/** The patterns are Perl's. One that JavaScript cannot read is passed over. */
function matches(pattern, value) {
  try {
    return new RegExp(`^(?:${pattern.replace(/\(\?\^\w*:/g, '(?:').replaceAll('{,', '{0,')})$`, 'is').test(value);
  } catch {
    return true;
  }
}

function propertyStringProblems(name, format, value) {
  const bare = Object.keys(format).find((key) => format[key].default_key);
  const pairs = value.split(',').flatMap((part) => {
    const [, key = bare, given = part] = /^([^=]+)=(.*)$/s.exec(part) ?? [];
    const { alias = key, keyAlias } = format[key] ?? {};
    const flag = format[alias]?.type === 'boolean' && /^(on|off|yes|no|true|false)$/.test(given);
    return [[alias, flag ? '1' : given], ...(keyAlias ? [[keyAlias, key]] : [])];
  });
  // Which keys of a property string are needed is not stated reliably, so only those given are checked.
  return pairs.flatMap(([key, given]) => valueProblems(`${name}.${key}`, format[key], given));
}

function valueProblems(name, schema, raw) {
  if (!schema) return [`${name} is not in the schema`];
  if (schema.type === 'array') return [];
  const value = String(typeof raw === 'boolean' ? Number(raw) : raw);
  const checks = {
    [`is no ${schema.type}`]: SHAPES[schema.type]?.test(value) === false,
    'is not among the allowed values': schema.enum && !schema.enum.includes(value),
    'is too small': Number(value) < Number(schema.minimum),
    'is too large': Number(value) > Number(schema.maximum),
    'is too long': value.length > schema.maxLength,
    'does not match the pattern': schema.pattern && !matches(schema.pattern, value),
  };
  const own = Object.keys(checks).flatMap((problem) => (checks[problem] ? [`${name}=${value} ${problem}`] : []));
  return typeof schema.format === 'object' ? [...own, ...propertyStringProblems(name, schema.format, value)] : own;
}

function callProblems(calls, line, params) {
  const call = calls.find(({ pattern }) => pattern.test(line));
  if (!call) return ['no such call'];
  const { properties } = call;
  const given = { ...params, ...call.pattern.exec(line).groups };
  const missing = Object.keys(properties).filter((key) => !properties[key].optional && !(key in given));
  return [
    ...missing.map((key) => `${key} is missing`),
    ...Object.entries(given).flatMap(([key, value]) =>
      valueProblems(key, properties[key] ?? properties[key.replace(/\d+$/, '[n]')], value),
    ),
  ];
}

/** Calls that Proxmox has, and that the extracts of its schemas leave out. */
const NOT_EXTRACTED = /^GET \/(cluster\/(mapping|jobs)\/|access\/domains|nodes\/[^/]+\/firewall\/rules)/;

/** A sandbox of version 8 refuses these, so a run that sends them there fails. */
const ONLY_ON_9 = /^\w+ \/cluster\/ha\/rules/;

const CLOUDSTACK_COMMON = /^(command|apiKey|response|signature|signatureVersion|expires)$/;
const CLOUDSTACK_SHAPES = {
  boolean: /^(true|false)$/,
  integer: /^-?\d+$/,
  long: /^-?\d+$/,
  uuid: /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/,
  list: /^[^,]+(,[^,]+)*$/,
  string: /./s,
};

let catalogue = null;

/** CloudStack 4.18's own list of its commands, with their parameters and the fields of their replies. */
export function cloudstackCatalogue() {
  catalogue ??= JSON.parse(readFileSync(join(schemaFolder, 'cloudstack-api.json'), 'utf8'));
  return catalogue;
}

function cloudstackProblems(command, params) {
  const { required, params: types } = cloudstackCatalogue().commands[command] ?? {};
  if (!types) return ['no such command'];
  const given = Object.entries(params).filter(([key]) => !CLOUDSTACK_COMMON.test(key));
  const baseOf = (key) => key.replace(/\[\d+\]\.\w+$/, '');
  const missing = required.filter((name) => !given.some(([key]) => baseOf(key) === name));
  const misfits = given.flatMap(([key, value]) => {
    const type = types[baseOf(key)];
    if (!type) return `${key} is not in the schema`;
    const fits = key === baseOf(key) ? CLOUDSTACK_SHAPES[type]?.test(value) : type === 'map';
    return fits ? [] : `${key}=${value} is no ${type}`;
  });
  return [...missing.map((name) => `${name} is missing`), ...misfits];
}

/** How these lines of requests.jsonl fail to fit the published schemas of Proxmox VE 8 and 9, and of CloudStack. */
export function schemaProblems(requests) {
  const problems = requests.flatMap(({ service, method, path, params }) => {
    if (service === 'cloudstack') return cloudstackProblems(path, params).map((problem) => `${path}: ${problem}`);
    const line = `${method} ${path.replace('/api2/json', '')}`;
    if (service !== 'proxmox' || NOT_EXTRACTED.test(line)) return [];
    const releases = schemas().filter(({ version }) => version === '9' || !ONLY_ON_9.test(line));
    return releases.flatMap(({ version, calls }) =>
      callProblems(calls, line, params).map((problem) => `${line} on ${version}: ${problem}`),
    );
  });
  return [...new Set(problems)];
}
