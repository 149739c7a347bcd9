import type { Entry } from './entry.ts';
import { readKeywords } from './keywords.ts';
import type { Loading } from './loading.ts';
import type { BlockStep, Step, StepBase } from './types.ts';

export function blockOf(base: StepBase, steps: Step[]): BlockStep {
  return { ...base, kind: 'block', steps, rescue: [], always: [] };
}

export function baseOf(entry: Entry, loading: Loading): StepBase {
  return {
    name: entry.text('name'),
    position: entry.position,
    keywords: readKeywords(entry, loading),
    listen: entry.words('listen'),
    written: entry.values,
  };
}

/** The state for what lies inside a step, whose variables can name imports. */
export function inside(loading: Loading, { keywords }: StepBase): Loading {
  const { vars } = loading;
  return keywords.vars ? { ...loading, vars: { ...vars, inner: [...vars.inner, keywords.vars] } } : loading;
}
