import * as z from 'zod';
import { type KubeObject, labelOf } from '../../../lib/clients/kubernetes/index.ts';
import { valueAt } from '../../../lib/common/values.ts';
import { IchorError } from '../../../lib/sdk/index.ts';

/** For each kind of workload, the counts in its status that must reach the number of pods that it should have. */
const COUNTS: Record<string, string[]> = {
  Deployment: ['replicas', 'updatedReplicas', 'availableReplicas'],
  StatefulSet: ['updatedReplicas', 'readyReplicas'],
  DaemonSet: ['updatedNumberScheduled', 'numberAvailable'],
};
/** These kinds are not ready while they have yet to report the condition. */
const AWAITED: Record<string, string> = { Job: 'Complete', Pod: 'Ready', CustomResourceDefinition: 'Established' };

const conditionsSchema = z
  .array(z.object({ type: z.string(), status: z.string(), message: z.string().optional() }))
  .catch([]);

/** Gives undefined for an object that is ready, or that has no notion of being so. Throws for a Job that has failed. */
export function whyNotReady(object: KubeObject | undefined): string | undefined {
  if (!object) return 'does not exist';
  const status = (field: string): unknown => valueAt(object, ['status', field]);
  const counts = object.apiVersion === 'apps/v1' && COUNTS[object.kind];
  if (counts) {
    if (status('observedGeneration') !== object.metadata.generation) return 'has not started to roll out';
    const wanted = status('desiredNumberScheduled') ?? valueAt(object, ['spec', 'replicas']);
    const short = counts.findLast((field) => (status(field) ?? 0) !== wanted);
    return short && `has ${status(short) ?? 0} ${short} of ${wanted}`;
  }
  const conditions = conditionsSchema.parse(status('conditions'));
  const failure =
    object.kind === 'Job' && conditions.find(({ type, status }) => type === 'Failed' && status === 'True');
  if (failure) throw new IchorError(`${labelOf(object)} failed: ${failure.message}`);
  const awaited = AWAITED[object.kind];
  const condition = conditions.find(({ type }) => type === (awaited ?? 'Ready'));
  if (condition ? condition.status === 'True' : !awaited) return undefined;
  return `is not ${awaited ?? 'Ready'}${condition?.message ? `: ${condition.message}` : ''}`;
}
