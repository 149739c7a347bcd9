// Destroy's way forwards: it walks the playbook, and notes what each step manages.

import type { TaskDefinition } from '../../sdk/task.ts';
import { clusterName } from '../context/cluster.ts';
import { hostOfMachine, outcomeOfError } from '../model/invocation.ts';
import type { Invocation, Resource, Run } from '../model/run.ts';
import { registerOnDemand } from '../outline/lazy-results.ts';
import { hostsOf } from '../outline/selection.ts';
import { flagSetting, holds, setting } from '../scope/evaluate.ts';
import { expandLoop } from '../scope/loop.ts';
import { resolveParams } from '../scope/params.ts';
import { resolveResource } from '../task/invoke.ts';
import { provide } from '../task/provide.ts';
import { reportOutcome } from '../task/report.ts';

/** What is made once for a whole play is also needed by the hosts that a limit spares. */
async function servesSparedHosts(invocation: Invocation): Promise<boolean> {
  const { run, frame } = invocation;
  const { all, limited } = hostsOf(run, frame.play);
  return limited.length < all.length && (await flagSetting(invocation, 'run_once', frame.keywords.runOnce)) === true;
}

/** Neither the controller nor a host that makes machines in a loop is the machine that it makes. */
function isMachineOf(host: string, { invocation, definition, params }: Resource): boolean {
  const name = definition.machine?.(params);
  if (name === undefined || hostOfMachine(invocation, name) !== host) return false;
  return name === host || (host !== 'localhost' && !invocation.step.loop);
}

/** Whether the step acts, from wherever, in the cluster that these machines make up. */
async function actsInClusterOf(
  machines: readonly Resource[],
  invocation: Invocation,
  definition: TaskDefinition,
): Promise<boolean> {
  const { inOwnCluster } = definition;
  if (!inOwnCluster) return false;
  const clusters = await Promise.all(machines.map((machine) => clusterName(machine.invocation)));
  if (!clusters.includes(await clusterName(invocation))) return false;
  try {
    const items = await expandLoop(invocation);
    return (await Promise.all(items.map((item) => resolveParams(item, definition)))).every(inOwnCluster);
  } catch {
    // Its parameters may come from machines that are down, and those must not stop their own destruction.
    return true;
  }
}

async function goesWithMachine(invocation: Invocation, definition: TaskDefinition): Promise<boolean> {
  if (definition.lifetime !== 'inside') return false;
  const machines = invocation.run.managed.filter((resource) => resource.definition.machine);
  const delegate = await setting(invocation, 'delegate_to', invocation.frame.keywords.delegateTo).catch(
    () => undefined,
  );
  const host = String(delegate || invocation.host);
  return machines.some((machine) => isMachineOf(host, machine)) || actsInClusterOf(machines, invocation, definition);
}

/** Gives false if what the step manages could not be worked out. */
export async function noteManaged(invocation: Invocation, definition: TaskDefinition): Promise<boolean> {
  const { run } = invocation;
  registerOnDemand(invocation);
  try {
    const removable =
      definition.remove !== undefined &&
      !(await servesSparedHosts(invocation)) &&
      !(await goesWithMachine(invocation, definition));
    if (!removable && !definition.provide) return true;
    for (const item of await expandLoop(invocation)) {
      if (!(await holds(item, item.frame.when))) continue;
      const resource = await resolveResource(item, definition);
      if (removable && !run.managed.some(({ id }) => id === resource.id)) run.managed.push(resource);
      await provide(resource).catch((error: unknown) => {
        // A bastion that is down must not stop its cluster from being destroyed.
        if (outcomeOfError(invocation, error).status === 'failed')
          run.warn(`${definition.name} provides nothing: ${String(error)}`);
      });
    }
    return true;
  } catch (error) {
    const outcome = outcomeOfError(invocation, error);
    await reportOutcome(invocation, outcome);
    return outcome.status !== 'failed';
  }
}

/** Adds what a prune found. Each stands beside its own kind, so that it goes after whatever may still use it. */
export function noteUnwanted({ managed }: Run, resources: readonly Resource[]): void {
  for (const resource of resources) {
    const lastOfKind = managed.findLastIndex(({ definition }) => definition === resource.definition);
    managed.splice(lastOfKind < 0 ? managed.length : lastOfKind + 1, 0, resource);
  }
}
