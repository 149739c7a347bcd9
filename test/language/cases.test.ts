import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { byIchor } from '../support/ansible.ts';
import { casesIn } from './cases.ts';

for (const fixture of ['ansible-cases', 'language-cases']) {
  describe(`${fixture} give the exit code and messages that Ansible gave`, { concurrency: 2 }, () => {
    for (const { name, copy, args, expected } of casesIn(fixture)) {
      it(name, async () => assert.deepEqual(await byIchor(copy(), args), expected()));
    }
  });
}
