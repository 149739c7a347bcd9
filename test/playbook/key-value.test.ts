import assert from 'node:assert/strict';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import fc from 'fast-check';
import { parseExtraVars } from '../../lib/playbook/index.ts';
import { parseKeyValues } from '../../lib/playbook/key-value.ts';
import { scratch } from '../support/ichor.ts';
import { refusalsOf, SEEDED, sourceFiles } from './support.ts';

describe('key=value text', () => {
  it('keeps quoted text and templates whole', () => {
    const { pairs } = parseKeyValues(`a="x y" b={{ c | default("it's") }}/d e=f=g h=`);
    assert.deepEqual(pairs, { a: 'x y', b: `{{ c | default("it's") }}/d`, e: 'f=g', h: '' });
  });

  it('picks only the named options out of a command', () => {
    const parsed = parseKeyValues(`chdir=/tmp make  A=1 "creates=x" creates='a b'`, ['chdir', 'creates']);
    assert.deepEqual(parsed, { pairs: { chdir: '/tmp', creates: 'a b' }, rest: 'make  A=1 "creates=x"' });
  });

  it('reads back any quoted values', () => {
    const values = fc.dictionary(fc.stringMatching(/^[a-z_]{1,8}$/), fc.stringMatching(/^[ -z]*$/));
    const property = fc.property(values, (pairs) => {
      const text = Object.entries(pairs).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
      assert.deepEqual(parseKeyValues(text.join(' ')), { pairs: { ...pairs }, rest: '' });
    });
    fc.assert(property, SEEDED);
  });

  it('leaves a command without options exactly as it is', () => {
    const text = fc.string({ unit: fc.constantFrom(...'a= \n"\'\\{}%#') });
    fc.assert(
      fc.property(text, (command) => parseKeyValues(command, ['chdir']).rest === command),
      SEEDED,
    );
  });
});

describe('--extra-vars', () => {
  it('merges pairs, JSON, YAML and files, the last winning', () => {
    const file = join(scratch({ 'v.yml': 'd: [1]\na: last' }), 'v.yml');
    const vars = parseExtraVars(['a=1 e=2', '{"b": true}', '{c: no}', `@${file}`], sourceFiles());
    assert.deepEqual(vars, { a: 'last', e: '2', b: true, c: false, d: [1] });
  });

  it('reports each bad value without quoting it', async () => {
    const found = await refusalsOf(() =>
      parseExtraVars(['a=1 hunter2', '{"a": hunter2', '@absent.yml'], sourceFiles()),
    );
    assert.equal(found.length, 3);
    assert.match(found[2], /absent.yml does not exist/);
    assert.doesNotMatch(found.join(), /hunter2/);
  });
});
