import assert from 'node:assert/strict';
import { test } from 'node:test';
import { outcomeOf, recorded } from './support.ts';

for (const name of ['operators', 'statements', 'filters', 'addresses']) {
  test(`${name} give what Ansible gave`, () => {
    for (const [template, expected] of recorded(name))
      assert.deepEqual([template, outcomeOf(template)], [template, expected]);
  });
}
