// Reads conditions and keywords with an invocation's variables.

import { IchorError } from '../../common/errors.ts';
import { isUnknown, parseBoolean } from '../../common/values.ts';
import type { Condition, Step } from '../../playbook/types.ts';
import { OMIT, type Scope } from '../../template/types.ts';
import { Deferral, ObservationNeeded } from '../model/invocation.ts';
import type { Invocation } from '../model/run.ts';

const scopes = new WeakMap<Invocation<Step>, Scope>();

/** Reads from the invocation's variables, first observing any left-out task whose result that needs. */
export async function withScope<T>(invocation: Invocation<Step>, read: (scope: Scope) => T): Promise<T> {
  for (;;) {
    try {
      const scope =
        scopes.get(invocation) ??
        invocation.run.variables.scope(invocation.host, invocation.frame, invocation.lazyResults);
      scopes.set(invocation, scope);
      return read(scope);
    } catch (error) {
      if (!(error instanceof ObservationNeeded)) throw error;
      const observing = invocation.observing ?? [];
      if (observing.includes(error.key)) throw new IchorError(`${error.key} depends on itself`);
      await error.observe([...observing, error.key]);
      scopes.delete(invocation);
    }
  }
}

/** Whether all the conditions hold. The first false one ends the test. */
export async function firstFalse(
  invocation: Invocation<Step>,
  conditions: readonly Condition[],
): Promise<Condition | undefined> {
  let unknown: Condition | undefined;
  for (const condition of conditions) {
    const value = await withScope(invocation, (scope) => scope.test(condition)).catch((error: unknown) => {
      // An unknown condition may be what guards this one.
      if (unknown === undefined) throw error;
      return true;
    });
    if (value === false) return condition;
    if (isUnknown(value)) unknown ??= condition;
  }
  if (unknown !== undefined) throw new Deferral(`"${unknown}" is not known yet`);
  return undefined;
}

export async function holds(invocation: Invocation<Step>, conditions: readonly Condition[]): Promise<boolean> {
  return (await firstFalse(invocation, conditions)) === undefined;
}

/** Like `holds`, but a condition that is not known yet counts as true. */
export async function mayHold(invocation: Invocation<Step>, conditions: readonly Condition[]): Promise<boolean> {
  try {
    return await holds(invocation, conditions);
  } catch (error) {
    if (error instanceof Deferral) return true;
    throw error;
  }
}

/** A keyword's rendered value, or undefined if it is not set. */
export async function setting(
  invocation: Invocation<Step>,
  name: string,
  written: unknown,
  exact = false,
): Promise<unknown> {
  if (written === undefined) return undefined;
  const value = await withScope(invocation, (scope) => scope.render(written, exact));
  if (isUnknown(value)) throw new Deferral(`${name} is not known yet`);
  return value === OMIT || value === null ? undefined : value;
}

export async function flagSetting(
  invocation: Invocation<Step>,
  name: string,
  written: unknown,
): Promise<boolean | undefined> {
  const value = await setting(invocation, name, written);
  if (value === undefined) return undefined;
  const parsed = parseBoolean(value);
  if (parsed === undefined) throw new IchorError(`${name} must be true or false, not ${JSON.stringify(value)}`);
  return parsed;
}

export async function numberSetting(
  invocation: Invocation<Step>,
  name: string,
  written: unknown,
): Promise<number | undefined> {
  const value = await setting(invocation, name, written);
  if (value === undefined) return undefined;
  if (value === '' || !(Number(value) >= 0)) {
    throw new IchorError(`${name} must be a number that is not negative, not ${JSON.stringify(value)}`);
  }
  return Number(value);
}
