// `npm run test:faults [-- PATTERN]`: every case, or those whose titles match.
import { availableParallelism } from 'node:os';
import { describe, test } from 'node:test';
import { casesOf, JOB_NAMES } from './cases.ts';

const pattern = new RegExp(process.argv[2] ?? '');
/** Finding a job's cases takes a run of it, so a pattern that begins with `^JOB ` spares the others. */
const named = /^\^(\w+) /.exec(pattern.source)?.[1];
const mayMatch = (job) => named === undefined || job === named;
const cases = (await Promise.all(JOB_NAMES.filter(mayMatch).map(casesOf)))
  .flat()
  .filter(({ title }) => pattern.test(title));
const countOf = (job) => cases.filter(({ title }) => title.startsWith(`${job} `)).length;
console.log(
  `${cases.length} cases: ${JOB_NAMES.filter(countOf)
    .map((job) => `${job} ${countOf(job)}`)
    .join(', ')}`,
);
if (cases.length === 0) throw new Error(`no case matches ${pattern}`);

describe('the next run finishes', { concurrency: availableParallelism() + 1 }, () => {
  for (const { title, run } of cases) test(title, run);
});
