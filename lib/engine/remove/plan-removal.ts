import pLimit from 'p-limit';
import type { Change } from '../../sdk/change.ts';
import type { TaskDefinition } from '../../sdk/task.ts';
import { contextsFor } from '../context/context.ts';
import type { Invocation, Resource } from '../model/run.ts';
import { contextsOf, observeAndPlan } from '../reconcile/observe.ts';
import { parseParams } from '../scope/params.ts';
import { resolveResource } from '../task/invoke.ts';

/** What removing one resource takes. */
export interface Removal {
  resource: Resource;
  changes: Change[];
  /** Whether it is only listed, as in a dry run. */
  check: boolean;
}

/** Resources that are removed as one step. */
export type Stage<Member> = Member[];

/** All of one task's kind that bears the cluster's mark. */
export async function listMarked(by: Invocation, definition: TaskDefinition): Promise<Resource[]> {
  const listed = (await definition.list?.((await contextsFor(by)).read)) ?? [];
  const invocation: Invocation = { ...by, peers: undefined, purpose: 'prune' };
  return Promise.all(listed.map((args) => resolveResource(invocation, definition, parseParams(by, definition, args))));
}

/** Less those that go with another of them. */
function withoutParts(resources: readonly Resource[]): Resource[] {
  const ids = new Set(resources.map(({ id }) => id));
  return resources.filter(({ definition, params }) => !ids.has(definition.partOf?.(params) ?? ''));
}

/** The resources last first. The machines that one step made share a stage, since none needs another. */
export function inStages(resources: readonly Resource[]): Stage<Resource>[] {
  const stages: Stage<Resource>[] = [];
  for (const resource of withoutParts(resources).toReversed()) {
    const last = stages.at(-1)?.[0];
    const together = last?.invocation.step === resource.invocation.step && last.definition === resource.definition;
    if (together && resource.definition.machine) stages.at(-1)?.push(resource);
    else stages.push([resource]);
  }
  return stages;
}

/** Lists what removing resources takes, stage by stage, and changes nothing. */
export class RemovalPlan {
  readonly stages: Stage<Removal>[] = [];
  /** The ids of what goes. Each stage is observed as if the earlier ones had gone. */
  readonly leaving = new Set<string>();

  /** Adds a stage, less the resources that could not be observed. Gives those, each with the error. */
  async add(stage: Stage<Resource>): Promise<{ resource: Resource; error: unknown }[]> {
    const plan = async (resource: Resource): Promise<Removal> => {
      const { read, check } = await contextsOf(resource, this.leaving);
      return { resource, check, changes: (await observeAndPlan(resource, read)).changes };
    };
    // Not the run's own queue, in which a prune already has a place.
    const limit = pLimit(stage[0]?.invocation.run.options.forks ?? 1);
    const results = await Promise.all(
      stage.map((resource) => limit(plan, resource).catch((error: unknown) => ({ resource, error }))),
    );
    const removals = results.filter((result) => 'changes' in result);
    for (const { resource, changes } of removals) if (changes.length > 0) this.leaving.add(resource.id);
    this.stages.push(removals);
    return results.filter((result) => 'error' in result);
  }
}
