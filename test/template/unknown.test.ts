import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { isMapping, UNKNOWN } from '../../lib/common/values.ts';
import { expressions } from './generate.ts';
import { outcomeOf, recorded, scopeOf, VARIABLES } from './support.ts';

const U = UNKNOWN;
const hosts = { a: { vm: { id: 1, address: '192.0.2.1' } }, b: { vm: { id: 2, address: U } }, c: { vm: U } };
const scope = scopeOf({ url: 'https://{{ u }}' }, { u: U, hosts, list: [1, U] });

test('an unknown value passes through whatever depends on it', () => {
  const expressions = [
    'url',
    'u.a[0]',
    'u[1:]',
    'hosts[u]',
    '-u + 1',
    'not u',
    'u == u',
    '2 in list',
    'u and false',
    'true and u',
    '1 if u else 2',
    'u.split()',
    '{u: 1}',
    'u | default(1)',
    'u | default(1, true)',
    'u is defined',
    'u is string',
    'u | ternary(1, 2)',
    "list | join(',')",
    'list | sort',
    'list | unique',
    'list | flatten',
    'list | to_json',
    'hosts | to_yaml',
    'list | select',
    "'%s' % list",
    "lookup('file', u)",
    'range(u)',
    'list | ansible.utils.ipaddr',
    '{} | combine(u)',
  ];
  for (const expression of expressions) assert.equal(scope.evaluate(expression), U, expression);
  assert.equal(scope.test('u > 1'), U);
  assert.equal(scope.renderText('a {{ list }}', 'a.j2'), U);
});

test('what can be known stays known', () => {
  const cases = [
    ['false and u', false],
    ['true or u', true],
    ['1 if true else u', 1],
    ['true | ternary(1, u)', 1],
    ['1 in list', true],
    ['list == [2, 3]', false],
    ['[list | length, list | first, list + [3]]', [2, 1, [1, U, 3]]],
    ["hosts | map('extract', hosts, ['vm', 'address']) | list", ['192.0.2.1', U, U]],
    ["list | map('string')", ['1', U]],
    ["[hosts.a.vm, hosts.b.vm] | selectattr('id', 'eq', 2) | list", [{ id: 2, address: U }]],
    ["dict('ab' | zip(list)) | dict2items | items2dict", { a: 1, b: U }],
    ["hosts.b | combine({'vm': {'id': 3}}, recursive=true)", { vm: { id: 3, address: U } }],
    ["hosts.c | combine({'vm': {'id': 3}}, recursive=true)", { vm: U }],
  ];
  for (const [expression, value] of cases) assert.deepEqual(scope.evaluate(expression), value, expression);
  assert.deepEqual(scope.render('{% set out = [] %}{{ out.append(u) }}{{ out }}'), [U]);
});

test('a change that may or may not happen makes the whole template unknown', () => {
  const changes = [
    '{% if u %}{{ out.append(1) }}{% endif %}',
    '{% for x in u %}{{ out.append(1) }}{% endfor %}',
    '{% set _ = u and out.append(1) %}',
    '{% set _ = out.append(1) if u %}',
    '{% set _ = out.extend(u) %}',
    '{% set _ = [out][u].append(1) %}',
  ];
  for (const change of changes) assert.equal(scope.render(`{% set out = [] %}${change}{{ out | length }}`), U, change);
});

/** Copies of a value, each with one part made unknown. */
function veilings(value) {
  if (!Array.isArray(value) && !isMapping(value)) return [U];
  const inside = Object.entries(value).flatMap(([key, item]) =>
    veilings(item).map((veiled) => Object.assign(Array.isArray(value) ? [] : {}, value, { [key]: veiled })),
  );
  return [U, ...inside];
}

/** The guess with its unknown parts taken from the truth. */
function filledIn(guess, truth) {
  if (guess === U) return truth;
  if (Array.isArray(guess)) return guess.map((item, index) => filledIn(item, truth?.[index]));
  if (!isMapping(guess)) return guess;
  return Object.fromEntries(Object.entries(guess).map(([key, item]) => [key, filledIn(item, truth?.[key])]));
}

test('no template gives a wrong known answer, or an error, because part of its input is unknown', () => {
  const generated = fc
    .sample(expressions, { seed: 1, numRuns: 300, unbiased: true })
    .map((expression) => `{{ ${expression} }}`);
  const written = ['operators', 'statements', 'filters'].flatMap(recorded).map(([template]) => template);
  let compared = 0;
  for (const template of [...generated, ...written]) {
    const truth = outcomeOf(template);
    if (!('value' in truth)) continue;
    for (const name of Object.keys(VARIABLES).filter((one) => new RegExp(`\\b${one}\\b`).test(template))) {
      for (const veiled of veilings(VARIABLES[name])) {
        const guess = scopeOf({ ...VARIABLES, [name]: veiled }).render(template);
        assert.deepEqual(filledIn(guess, truth.value), truth.value, template);
        compared++;
      }
    }
  }
  assert.ok(compared > 2000);
});
