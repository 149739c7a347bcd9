import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { describe, it } from 'node:test';
import { casesIn } from '../../language/cases.ts';
import { byAnsible } from '../../support/ansible.ts';

describe('the language cases record what the real ansible-playbook does', () => {
  for (const { name, copy, args, record, expected } of casesIn('language-cases')) {
    it(name, async () => {
      const actual = await byAnsible(copy(), args);
      if (process.env.RECORD) writeFileSync(record, `${JSON.stringify(actual, null, 2)}\n`);
      assert.deepEqual(actual, expected());
    });
  }
});
