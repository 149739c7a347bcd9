// `npm run test:faults [-- PATTERN]`: every case, or those whose titles match.
import { availableParallelism } from 'node:os';
import { describe, test } from 'node:test';
import { casesOf, JOB_NAMES } from './cases.ts';

const pattern = new RegExp(process.argv[2] ?? '');
const cases = (await Promise.all(JOB_NAMES.map(casesOf))).flat().filter(({ title }) => pattern.test(title));
console.log(`${cases.length} cases`);
if (cases.length === 0) throw new Error(`no case matches ${pattern}`);

describe('the next run finishes', { concurrency: availableParallelism() + 1 }, () => {
  for (const { title, run } of cases) test(title, run);
});
