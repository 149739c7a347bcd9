import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { expressions } from '../../template/generate.ts';
import { outcomeOf, recorded } from '../../template/support.ts';
import { askAnsible } from './ansible.ts';

const seed = Number(process.env.ICHOR_TEST_SEED ?? 20);

// Written out as text, so that 2 and 2.0 differ.
const generated = fc
  .sample(expressions, { seed, numRuns: 1500, unbiased: true })
  .map((expression) => `={{ [${expression}] }}`);
// The rows for addresses need the ansible.utils collection, which ansible-core lacks.
const rows = ['operators', 'statements', 'filters'].flatMap(recorded);
const answers = askAnsible([...generated, ...rows.map(([template]) => template)]);

test(`generated expressions give what Ansible gives (seed ${seed})`, () => {
  const compared = generated.map((template, index) => ({
    template,
    ansible: answers[index],
    ichor: outcomeOf(template),
  }));
  assert.deepEqual(
    compared.filter(({ ansible, ichor }) => !isDeepStrictEqual(ansible, ichor)),
    [],
  );
  assert.ok(
    compared.filter(({ ansible }) => 'value' in ansible).length > generated.length * 0.8,
    'too few gave a value',
  );
});

test('the recorded answers are what Ansible gives', () => {
  assert.deepEqual(
    rows.map(([template], index) => [template, answers[generated.length + index]]),
    rows,
  );
});
