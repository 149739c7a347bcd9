import assert from 'node:assert/strict';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import fc from 'fast-check';
import { stringify } from 'yaml';
import { positionAlong } from '../../lib/playbook/positions.ts';
import { Computed } from '../../lib/template/types.ts';
import { scratch } from '../support/ichor.ts';
import { brief, refusalsOf, SEEDED, sourceFiles } from './support.ts';

const parse = (text) => sourceFiles().parseYaml(text, 'f');
const readVars = (content) => sourceFiles().readVars(join(scratch({ 'v.yml': content }), 'v.yml'));

describe('YAML values', () => {
  for (const [text, value] of [
    ['[yes, No, ON, off, y, n, yEs, ~, null, "yes"]', [true, false, true, false, 'y', 'n', 'yEs', null, null, 'yes']],
    ['[0644, 0x1f, 0b11, 1_000, -7, 089, 0o7, 1:30]', [420, 31, 3, 1000, -7, '089', '0o7', 90]],
    ['[1.5, 1e3, 1.25e+1, .5, 1.2.3, 2026-01-02]', [1.5, '1e3', 12.5, 0.5, '1.2.3', '2026-01-02']],
    ['[52:54:00:12:34:56, 12345678901234567890]', ['52:54:00:12:34:56', '12345678901234567890']],
    ['{kubernetes_version: 1.30, ratio: 1.30}', { kubernetes_version: '1.30', ratio: 1.3 }],
    ['[!!str 1, !!int "2"]', ['1', 2]],
    [
      '[&a {x: 1, z: 1}, &b {x: 2, w: 2}, {z: 3, <<: [*a, *b]}]',
      [
        { x: 1, z: 1 },
        { x: 2, w: 2 },
        { x: 1, z: 3, w: 2 },
      ],
    ],
    ['- a: "{{\n    x\n  }}"\n  b: [\n  1,\n2]', [{ a: '{{ x }}', b: [1, 2] }]],
    ['a: |\n  x\n  \ty\nb: >-\n  p\n  q', { a: 'x\n\ty\n', b: 'p q' }],
  ]) {
    it(JSON.stringify(text), () => assert.deepEqual(parse(text), { value, problems: [] }));
  }

  it('keeps all that is under !unsafe from being rendered', () => {
    const [text] = parse('!unsafe ["{{ x }}"]').value;
    assert.ok(text instanceof Computed);
    assert.equal(text.read(), '{{ x }}');
  });

  it('takes __proto__ for an ordinary key', () => {
    const { value } = parse('__proto__: {polluted: 1}');
    assert.deepEqual([Object.keys(value), value.polluted], [['__proto__'], undefined]);
  });

  it('knows where a key was written, through a merge too', () => {
    const { value } = parse('base: &b\n  cores: 2\nvm:\n  <<: *b\n  disks:\n    - size: 1');
    assert.deepEqual(positionAlong(value, ['vm', 'cores']), { file: 'f', line: 2, column: 3 });
    assert.deepEqual(positionAlong(value, ['vm', 'disks', 0, 'absent']), { file: 'f', line: 6, column: 7 });
  });
});

describe('YAML mistakes', () => {
  const bomb = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`);
  const chain = Array.from({ length: 200 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}]`);
  for (const [name, text, ...expected] of [
    ['bare templates', 'a: {{ x }}/y\nb: {{ z }}\na: 1', /f:1 .*quotes.*"{{ x }}\/y"/, /f:2 .*quotes/, /f:3 duplicate/],
    ['braces in a condition', 'when: {{ a }} == 1', /needs no braces: a == 1/],
    ['a tab', 'a:\n\tb: 1', /f:2 a tab/],
    ['a colon in a value', 'a: b: c', /f:1 .*must be in quotes/],
    ['an open quote', 'a: "x\nb: 1\nc: "y"', /f:1 .*closing/],
    ['a Markdown fence', '```yaml\na: 1\n```', /Markdown/],
    ['a no-break space after a colon', 'a:\u00A01\nb: 2', /no-break space in line 1/],
    ['no-break spaces for indentation', 'a:\n\u00A0\u00A0b: 2', /f:2 .*no-break space/],
    ['two documents', 'a: 1\n---\nb: 2', /f:2 .*more than one/],
    ['a foreign tag', 'a: !!python/object x', /f:1 .*!!python\/object is not supported/],
    ['a misspelt alias', 'a: &base 1\nb: *bsae', /f:2 .*did you mean base/],
    ['an alias of itself', 'a: &a [*a]', /inside its own anchor/],
    ['an alias bomb', ['a0: &a0 x', ...bomb].join('\n'), /aliases expand/],
    ['depth through aliases', ['a0: &a0 x', ...chain].join('\n'), /nested too deeply/],
    ['deep nesting', `${'['.repeat(5000)}${']'.repeat(5000)}`, /nested too deeply/],
  ]) {
    it(name, () => {
      const found = parse(text).problems.map(brief);
      assert.equal(found.length, expected.length, found.join('\n'));
      for (const [index, pattern] of expected.entries()) assert.match(found[index], pattern);
    });
  }
});

describe('files as people save them', () => {
  const text = 'owner: Zoé\nnote: |\n  a\n  b\n';
  const utf16 = (content) => Buffer.from(content, 'utf16le');
  for (const [name, content] of Object.entries({
    'a BOM': `\uFEFF${text}`,
    CRLF: text.replaceAll('\n', '\r\n'),
    CR: text.replaceAll('\n', '\r'),
    'UTF-16 LE': utf16(`\uFEFF${text}`),
    'UTF-16 BE': utf16(`\uFEFF${text}`).swap16(),
    'UTF-16 without a BOM': utf16(text),
  })) {
    it(`reads ${name}`, () => assert.deepEqual(readVars(content), { owner: 'Zoé', note: 'a\nb\n' }));
  }

  for (const [name, content, pattern] of [
    ['Latin-1', Buffer.from(`a: 1\n${text}`, 'latin1'), /v.yml:2 .*Latin-1.*Save it as UTF-8/],
    ['binary data', Buffer.from([1, 2, 0, 0, 3]), /NUL bytes/],
    ['a file over 10 MB', Buffer.alloc(10 * 1024 * 1024 + 1, '#'), /more than 10 MB/],
    ['a list', '- a', /must hold a mapping/],
  ]) {
    it(`refuses ${name}`, async () => assert.match((await refusalsOf(() => readVars(content))).join(), pattern));
  }
});

describe('YAML properties', () => {
  const word = fc.oneof(fc.string(), fc.constantFrom('yes', '010', '1:30', '~', '1.30', '{{ x }}', 'a\nb'));
  const { data } = fc.letrec((tie) => ({
    data: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(word, fc.integer(), fc.boolean(), fc.constant(null)),
      fc.array(tie('data'), { maxLength: 4 }),
      fc.dictionary(fc.stringMatching(/^[a-z_]{1,6}$/), tie('data'), { maxKeys: 4, noNullPrototype: true }),
    ),
  }));

  it('reads back what was written as YAML 1.1 or as JSON', () => {
    const property = fc.property(data, (value) => {
      for (const text of [stringify(value, { version: '1.1', aliasDuplicateObjects: false }), JSON.stringify(value)]) {
        assert.deepEqual(parse(text), { value, problems: [] });
      }
    });
    fc.assert(property, SEEDED);
  });

  it('gives a value or a problem with a position, whatever the text', () => {
    const piece = fc.constantFrom(...'a|: |- |\n|  |\t|{{|}}|[|]|"|\'|&a |*a|<<|#|? |,|!unsafe |---'.split('|'));
    const property = fc.property(fc.array(piece, { maxLength: 20, size: 'max' }), (pieces) => {
      const { value, problems } = parse(pieces.join(''));
      assert.ok(value !== undefined || problems.length > 0);
      for (const problem of problems) assert.ok(problem.position?.line >= 1, problem.message);
    });
    fc.assert(property, { ...SEEDED, numRuns: 1500 });
  });
});
