import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { keysOf } from '../../lib/common/keys.ts';
import { positionIn } from '../../lib/playbook/positions.ts';
import { pack, unpack } from '../../lib/playbook/yaml/packed.ts';
import { expectExit, ichor, ROOT, scratch } from '../support/ichor.ts';
import { sourceFiles } from './support.ts';

const placed = (value) =>
  typeof value === 'object' && value !== null
    ? keysOf(value).map((key) => [key, positionIn(value, String(key)), placed(value[key])])
    : value;

test('packed YAML keeps every value, the order of keys, and where each was written', () => {
  const folder = join(ROOT, 'playbooks');
  const shipped = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith('.yaml'));
  const texts = shipped.map((file) => readFileSync(join(folder, file), 'utf8'));
  for (const text of [...texts, 'b: &x [null, {}]\n2: *x\n1: { yes: 0.5, __proto__: [] }']) {
    const { value } = sourceFiles().parseYaml(text, 'f');
    const unpacked = unpack(JSON.parse(JSON.stringify(pack(value))), 'f');
    assert.deepEqual(unpacked, value);
    assert.deepEqual(placed(unpacked), placed(value));
  }
});

test("a mistake in a copy of a shipped playbook is at the copy's line, whether or not it was edited", async () => {
  const text = readFileSync(join(ROOT, 'playbooks/site.yaml'), 'utf8');
  const line = text.split('\n').findIndex((each) => each.includes('ichor_talos_image }}')) + 1;
  const inventory = join(ROOT, 'inventory/site');
  for (const [copy, expected] of [
    [text, line],
    [`# Ours.\n${text}`, line + 1],
  ]) {
    const cwd = scratch({ 'copy.yaml': copy });
    const result = await ichor(['validate', 'copy.yaml', '-i', inventory, '-e', 'ichor_talos_image=3'], { cwd });
    assert.match(expectExit(result, 1).stderr, new RegExp(`^error: copy.yaml:${expected}:9: ensure-iso: talos must`));
  }
});
