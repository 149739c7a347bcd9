/** Hosts answer in any order. This puts what they said by step and then by host, so that two runs read alike. */
export function inStepOrder<T extends { step: unknown; host: string }>(entries: readonly T[]): T[] {
  const byStep = new Map<unknown, T[]>(entries.map(({ step }) => [step, []]));
  for (const entry of entries) byStep.get(entry.step)?.push(entry);
  const byHost = (a: T, b: T): number => Number(a.host > b.host) - Number(a.host < b.host);
  return [...byStep.values()].flatMap((group) => group.sort(byHost));
}
