import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { stringify } from 'yaml';
import { byAnsible, byIchor } from '../../support/ansible.ts';
import { scratch } from '../../support/ichor.ts';
import { generateProject, HOSTS } from './generate.ts';

// `npm run test:playbooks` sweeps more of them.
const [first, last] = (process.env.ICHOR_TEST_SEEDS ?? '1-30').split('-').map(Number);

describe('generated playbooks say and end as they do with ansible-playbook', { concurrency: 2 }, () => {
  for (let seed = first; seed <= last; seed++) {
    it(`seed ${seed}`, async () => {
      const files = generateProject(seed);
      const [folder, args] = [scratch(files), ['-i', `${HOSTS},`]];
      const [theirs, ours] = [await byAnsible(folder, args), await byIchor(folder, args)];
      assert.deepEqual(ours, theirs, stringify({ files, theirs, ours }));
    });
  }
});
