import { IchorError } from '../../common/errors.ts';
import type { Run } from '../model/run.ts';

/** Node leaves with exit code 0 once nothing is left that could wake it. This makes a failure of that. */
export function unlessDeadlocked<T>(run: Run, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const fail = (): void => {
      const [stuck] = run.inFlight;
      const what = stuck ? `${stuck.task} on ${stuck.host}` : 'the run';
      const hint =
        'In a task of your own, look for a promise that nothing settles. Otherwise this is a fault in ichor.';
      reject(new IchorError(`${what} waits for something that can never happen`, { hint }));
    };
    process.once('beforeExit', fail);
    work.then(resolve, reject).finally(() => process.off('beforeExit', fail));
  });
}
