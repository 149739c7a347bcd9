import { test } from 'node:test';
import fc from 'fast-check';
import { casesOf } from './cases.ts';

const SEED = 4;

const cases = await casesOf('build');
const [sample] = fc.sample(fc.shuffledSubarray(cases, { minLength: 3, maxLength: 3 }), { seed: SEED, numRuns: 1 });

for (const { title, run } of sample) test(`the next run finishes: ${title}`, run);
