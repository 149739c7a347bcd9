import { after } from 'node:test';

/** In place of a test's `t`, for what all the tests of a file share. */
export const thisFile = { after };

const chores = new WeakMap();

/**
 * Runs `chore` when the test `t` ends, whatever became of the chores before it. node:test skips the later hooks once
 * one has failed, and a server that is left listening keeps the file from ever ending.
 */
export function atEnd(t, chore) {
  if (!chores.has(t)) {
    chores.set(t, []);
    t.after(() => runAll(chores.get(t)));
  }
  chores.get(t).push(chore);
}

async function runAll(list) {
  const failures = [];
  for (const chore of list) {
    try {
      await chore();
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures.length > 0) throw failures[0];
}
