// When a machine may go down: alone, or in a batch of machines that their cluster can spare.
import pLimit from 'p-limit';
import type { Resource } from '../model/run.ts';
import { sparesAmong } from './guards.ts';
import type { Downtime } from './outage.ts';

/** Gives whether a machine went down, and came back. */
type Job = () => Promise<boolean>;

/** Lets outages begin in the order asked. Those of one group may overlap, once one of them has gone well alone. */
class Gate {
  readonly #admit = pLimit(1);
  readonly #running = new Map<Promise<unknown>, unknown>();
  readonly #proven = new Set<unknown>();

  async run(group: unknown, job: Job): Promise<void> {
    const mayBegin = (): boolean =>
      [...this.#running.values()].every((other) => other === group && this.#proven.has(group));
    const { done } = await this.#admit(async () => {
      while (!mayBegin()) await Promise.race(this.#running.keys());
      const done = job().then((wentWell) => wentWell && this.#proven.add(group));
      const over: Promise<unknown> = Promise.allSettled([done]).then(() => this.#running.delete(over));
      this.#running.set(over, group);
      return { done };
    });
    await done;
  }
}

/** Waits until the hosts that go before this one have finished the step. Says whether others go with it. */
async function awaitTurn({ invocation, definition, contested }: Resource, downtime: Downtime): Promise<boolean> {
  const { run, step, host, peers } = invocation;
  if (!peers) return false;
  const key = `spares of ${JSON.stringify([step.position, peers.hosts])}`;
  const { spares, width } = await run.cache.shared(key, () => sparesAmong(invocation, peers.hosts));
  // A change that can be undone is tried where its failure hurts least.
  const order = definition.undo ? [...new Set([...spares, ...peers.hosts])] : peers.hosts;
  const place = downtime.kind === 'restart' && downtime.machine === host ? spares.indexOf(host) : -1;
  const batch = place < 0 ? [] : spares.slice(place - (place % width)).slice(0, width);
  const earlier = order.slice(0, order.indexOf(host)).filter((other) => !batch.includes(other));
  // An earlier host that waits for this very resource would never finish.
  await Promise.race([peers.finished(earlier), ...(contested ? [contested] : [])]);
  return batch.length > 1;
}

export async function inTurn(resource: Resource, downtime: Downtime, job: Job): Promise<void> {
  const { run, step } = resource.invocation;
  const gate = await run.cache.shared('outage gate', () => new Gate());
  return gate.run((await awaitTurn(resource, downtime)) ? step : job, job);
}
