// Prints lib/playbook/yaml/parsed-ahead.ts as the bundles have it.
import { deepStrictEqual } from 'node:assert';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '../lib/common/package-root.ts';
import { pack, unpack } from '../lib/playbook/yaml/packed.ts';
import { parseYaml } from '../lib/playbook/yaml/parse.ts';

const folder = join(packageRoot(), 'playbooks');
const files = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.yaml'));

const entries = files.sort().flatMap((file) => {
  const text = readFileSync(join(folder, file), 'utf8');
  const { value, problems } = parseYaml(text, file, String);
  // Left to the run, which reports them.
  if (problems.length > 0) return [];
  const json = JSON.stringify(pack(value));
  deepStrictEqual(unpack(JSON.parse(json), file), value, `${file} holds a value that JSON cannot, such as 1.0`);
  return [[text, json]];
});
console.log(`export const PARSED_AHEAD = new Map(${JSON.stringify(entries)});`);
