import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { IchorError } from '../../lib/common/errors.ts';
import { filterNames, testNames } from '../../lib/template/registry.ts';
import { outcomeOf, scopeOf, VARIABLES } from './support.ts';

test('no value has any of the properties of a JavaScript object', () => {
  const scope = scopeOf(VARIABLES);
  const subjects = [
    'word',
    'n',
    'nodes',
    'labels',
    'range',
    'word.upper',
    'namespace()',
    'now()',
    'vars',
    'omit',
    'ratio',
  ];
  for (const name of ['constructor', '__proto__', 'prototype', 'toString', 'length', 'call', 'value', '__class__']) {
    const reads = subjects.flatMap((of) => [
      `${of}.${name}`,
      `${of}['${name}']`,
      `${of} | attr('${name}')`,
      `'${name}' | extract(${of})`,
      `[${of}] | map(attribute='${name}') | first`,
    ]);
    for (const read of [...reads, name, `lookup('vars', '${name}')`])
      assert.equal(scope.test(`(${read}) is defined`), false, read);
    assert.throws(() => scope.evaluate(`'{0.${name}}'.format(word)`), /no attribute/);
    assert.throws(() => scope.evaluate(`lookup('${name}')`), /unknown lookup/);
    assert.throws(() => scope.evaluate(`[1] | select('${name}')`), /unknown test/);
    assert.equal(scope.evaluate(`lookup('env', '${name}')`), '');
  }
  for (const name of ['process', 'globalThis', 'require']) assert.equal(scope.test(`${name} is defined`), false);
  assert.throws(() => scope.evaluate('1 | constructor'), /unknown filter/);
});

test('__proto__ is a key like any other', () => {
  const json = '{"__proto__": {"polluted": 1}}';
  for (const expression of [
    `{} | combine(${json}, recursive=true)`,
    `'${json}' | from_json`,
    `'${json}' | from_yaml`,
  ]) {
    assert.deepEqual(scopeOf().evaluate(expression), JSON.parse(json));
  }
  assert.equal({}.polluted, undefined);
});

test('what would never end or never fit is refused', () => {
  const doubling = Object.fromEntries(Array.from({ length: 40 }, (_, n) => [`v${n}`, `{{ [v${n + 1}, v${n + 1}] }}`]));
  const anchors = Array.from({ length: 40 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`);
  const scope = scopeOf({
    ...doubling,
    v40: 1,
    a: '{{ b }}',
    b: '{{ a }}',
    own: { x: '{{ own }}' },
    bomb: ['a0: &a0 x', ...anchors].join('\n'),
  });
  const cases = [
    ['{{ range(10 ** 12) }}', /too long/],
    ["{{ 'a' * 10 ** 12 }}", /too long/],
    ['{{ [1] * 10 ** 12 }}', /too long/],
    ["{{ '%999999999999d' % 1 }}", /too long/],
    ['{{ range(9999) | product(range(9999)) }}', /too long/],
    ["{{ query('sequence', 'count=99999999999') }}", /too long/],
    ['{{ 9 ** (9 ** 9) }}', /too large/],
    ['{{ a }}', /in terms of itself/],
    ['{{ own }}', /recursion/],
    ['{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}', /recursion/],
    ['{% set l = [] %}{{ l.append(l) }}{{ l | to_json }}', /recursion/],
    [`{{ ${'('.repeat(5000)}1${')'.repeat(5000)} }}`, /nested more than/],
    [`{{ 1${' + 1'.repeat(50_000)} }}`, /too deeply nested/],
    ['{{ v0 }}', /too much work/],
    ['{{ bomb | from_yaml }}', /aliases/],
    ['{{ range(30) | permutations }}', /too much work/],
    ['{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}', /too much work/],
  ];
  for (const [template, message] of cases) {
    assert.throws(
      () => scope.render(template),
      (error) => error instanceof IchorError && message.test(error.message),
      template.slice(0, 80),
    );
  }
  assert.equal(
    scope.render(
      '{% set ns = namespace(l=[]) %}{% for i in range(3000) %}{% set ns.l = ns.l + [i] %}{% endfor %}{{ ns.l | length }}',
    ),
    3000,
  );
});

test('any filter or test, given anything, answers or raises a clear error', () => {
  const odd = [
    '-1',
    '0',
    '2 ** 70',
    "'nan' | float",
    "'%c'",
    "'['",
    "'192.0.2.1/24'",
    '[[]]',
    '[none, 1]',
    'omit',
    'range',
    'now()',
    'missing',
  ];
  const value = fc.constantFrom(...Object.keys(VARIABLES), ...odd);
  const uses = [
    ...filterNames().map((name) => `| ${name}`),
    ...testNames()
      .filter((name) => /\w/.test(name))
      .map((name) => `is ${name}`),
  ];
  const property = fc.property(
    fc.constantFrom(...uses),
    value,
    fc.array(value, { maxLength: 3 }),
    (use, subject, args) => {
      assert.doesNotThrow(() => outcomeOf(`{{ (${subject}) ${use}(${args.join(', ')}) }}`));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 4000, unbiased: true });
});
