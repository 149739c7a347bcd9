import { createSourceFiles } from '../../lib/playbook/index.ts';

export const SEEDED = { seed: 2718, numRuns: 300 };

/** Source files that list the secrets they find. */
export function sourceFiles(...vaultPasswords) {
  const secrets = [];
  return { ...createSourceFiles({ vaultPasswords, onSecret: (text) => secrets.push(text) }), secrets };
}

/** A problem on one line, for matching. */
export function brief({ position, message, hint }) {
  return `${position ? `${position.file.split('/').at(-1)}:${position.line}` : '-'} ${message} | ${hint ?? ''}`;
}

/** The problems that something throws. */
export async function refusalsOf(work) {
  try {
    await work();
    return [];
  } catch (error) {
    return (error.problems ?? [error]).map(brief);
  }
}
