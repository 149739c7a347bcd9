import * as z from 'zod';
import type { Play, Step } from '../../playbook/types.ts';
import { oneOrMany } from '../../sdk/schemas.ts';
import { playSites } from '../model/frame.ts';
import type { Run } from '../run-state.ts';
import type { Call } from '../scope/evaluate.ts';
import { clusterName, variablesOf } from '../scope/task-variables.ts';

const encryption = z.object({ secrets_recipients: oneOrMany(z.string()).default([]) });

/** The cluster that a play manages, with a call that can read its variables, as far as is known before the run. */
async function clusterOf(run: Run, play: Play): Promise<[string, Call<Step>] | undefined> {
  for (const site of playSites(play)) {
    const definition = site.step.kind === 'task' ? await run.options.catalog.load(site.step.module) : undefined;
    const manages = definition?.kind === 'task' && (definition.remove || definition.guard || definition.lifetime);
    if (!manages && site.step.kind !== 'include') continue;
    try {
      const [host] = run.variables.playHosts(play);
      const call = host === undefined ? undefined : { run, host, ...site };
      const name = call && (await clusterName(call));
      return call && name !== undefined ? [name, call] : undefined;
    } catch {
      // The name may come from a fact. Its folder is then locked when it is first written.
      return undefined;
    }
  }
  return undefined;
}

/** Locks a cluster's secrets folder for this run, and encrypts it if the variables ask for that. */
export function holdSecrets(call: Call<Step>, cluster: string): Promise<void> {
  const { run } = call;
  return run.resources.shared(`hold ${cluster}`, async () => {
    const folder = run.secrets(cluster);
    const { check } = run.options;
    if (!check) await folder.lock();
    const { secrets_recipients: recipients } = await variablesOf(call).read(encryption);
    if (recipients.length === 0 || !(await folder.needsEncrypting(recipients))) return;
    if (!check) await folder.encryptTo(recipients);
    run.warn(`${folder.directory} ${check ? 'will be' : 'is now'} encrypted to secrets_recipients.`);
  });
}

/** Holds the secrets of every cluster in the playbook, so that a second run is refused at once. Gives their names. */
export async function holdClusters(run: Run): Promise<string[]> {
  const clusters = new Set<string>();
  for (const play of run.options.playbook.plays) {
    const [name, call] = (await clusterOf(run, play)) ?? [];
    if (name === undefined || call === undefined) continue;
    clusters.add(name);
    await holdSecrets(call, name);
  }
  return [...clusters].sort();
}
