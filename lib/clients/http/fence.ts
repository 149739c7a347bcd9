import { AsyncLocalStorage } from 'node:async_hooks';

const installing = new AsyncLocalStorage<true>();

/** Marks traffic that fetches a program for the controller, which is no part of what a playbook does. */
export function whileInstalling<T>(work: () => Promise<T>): Promise<T> {
  return installing.run(true, work);
}

/** For whatever confines a run to loopback: the one kind of traffic that it lets out. */
export function isInstalling(): boolean {
  return installing.getStore() === true;
}
