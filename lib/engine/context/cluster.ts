import * as z from 'zod';
import { IchorError } from '../../common/errors.ts';
import type { Step } from '../../playbook/types.ts';
import { oneOrMany } from '../../sdk/schemas.ts';
import type { PlayOutline } from '../model/outline.ts';
import type { Invocation, Run } from '../model/run.ts';
import { variablesOf } from '../scope/task-variables.ts';

const encryption = z.object({ secrets_recipients: oneOrMany(z.string()).default([]) });

/** The invocation's `cluster_name`, or undefined if it has none. */
export async function clusterName(invocation: Invocation<Step>): Promise<string | undefined> {
  const name = await variablesOf(invocation).get('cluster_name');
  if (name === undefined) return undefined;
  // It becomes a folder's name and part of tags that are compared without case.
  if (typeof name === 'string' && /^[a-z0-9]([a-z0-9-]{0,48}[a-z0-9])?$/.test(name)) return name;
  throw new IchorError(`cluster_name ${JSON.stringify(name)} cannot be used`, {
    hint: 'Use up to 50 lower-case letters, digits and hyphens.',
  });
}

/** The cluster that a play manages, with an invocation that can read its variables, as far as is known before the run. */
async function clusterOf(run: Run, { play, tasks }: PlayOutline): Promise<[string, Invocation<Step>] | undefined> {
  for (const { step, frame, opaque } of tasks) {
    const definition = step.kind === 'task' ? await run.options.catalog.load(step.module) : undefined;
    const manages = definition?.kind === 'task' && (definition.remove || definition.guard || definition.lifetime);
    if (!manages && !opaque) continue;
    try {
      const [host] = run.variables.playHosts(play);
      const invocation = host === undefined ? undefined : { run, host, step, frame, purpose: 'apply' as const };
      const name = invocation && (await clusterName(invocation));
      return invocation && name !== undefined ? [name, invocation] : undefined;
    } catch {
      // The name may come from a fact. Its folder is then locked when it is first written.
      return undefined;
    }
  }
  return undefined;
}

/** Locks a cluster's secrets folder for this run, and encrypts it if the variables ask for that. */
export function holdSecrets(invocation: Invocation<Step>, cluster: string): Promise<void> {
  const { run } = invocation;
  return run.cache.shared(`hold ${cluster}`, async () => {
    const folder = run.secrets(cluster);
    const { check } = run.options;
    if (!check) await run.lock(cluster);
    const { secrets_recipients: recipients } = await variablesOf(invocation).read(encryption);
    if (recipients.length === 0 || !(await folder.needsEncrypting(recipients))) return;
    if (!check) await folder.encryptTo(recipients);
    run.warn(`${folder.directory} ${check ? 'will be' : 'is now'} encrypted to secrets_recipients.`);
  });
}

/** Holds the secrets of every cluster in the playbook, so that a second run is refused at once. Gives their names. */
export async function holdClusters(run: Run): Promise<string[]> {
  const clusters = new Set<string>();
  for (const play of run.outline.plays) {
    const [name, invocation] = (await clusterOf(run, play)) ?? [];
    if (name === undefined || invocation === undefined) continue;
    clusters.add(name);
    await holdSecrets(invocation, name);
  }
  return [...clusters].sort();
}
