// Turns what is wrong with a release into a cause and a next step.
import * as z from 'zod';
import type { Release } from '../../../lib/clients/helm/index.ts';
import { quoteIfNeeded } from '../../../lib/clients/host/quote.ts';
import type { KubernetesReader } from '../../../lib/clients/kubernetes/index.ts';
import { IchorError } from '../../../lib/sdk/index.ts';
import type { Params } from './params.ts';

/** A Helm that is still at work looks the same as one that was killed, so ichor repairs nothing unasked. */
export function refuseIfStuck(release: Release, { name, namespace, context }: Params, kubeconfig: string): void {
  const { status, revision, lastGoodRevision, since } = release;
  if (!status.startsWith('pending-') && status !== 'uninstalling') return;
  const canRollBack = lastGoodRevision !== undefined && status !== 'uninstalling';
  const cure = [
    ...(canRollBack ? ['rollback', name, `${lastGoodRevision}`] : ['uninstall', name]),
    ...['--namespace', namespace, '--kubeconfig', kubeconfig, ...(context ? ['--kube-context', context] : [])],
  ];
  const when = since ? ` since ${since.replace(/\.\d+/, '')}` : '';
  throw new IchorError(
    `revision ${revision} of the release ${name} is ${status}${when}: a Helm is at work on it, or was killed`,
    {
      hint: `If no Helm is running, do this and run again: helm ${cure.map(quoteIfNeeded).join(' ')}`,
    },
  );
}

const eventsSchema = z.object({
  items: z.array(
    z.object({
      metadata: z.object({ creationTimestamp: z.string() }),
      lastTimestamp: z.string().nullish(),
      involvedObject: z.object({ kind: z.string().default(''), name: z.string().default('') }),
      message: z.string().default(''),
    }),
  ),
});

/** Helm says only that time ran out. The namespace's newest warnings usually say why. */
export async function recentWarnings(api: KubernetesReader, namespace: string): Promise<string[]> {
  const path = `/api/v1/namespaces/${namespace}/events?fieldSelector=type%3DWarning`;
  const events = (await api.get(path, eventsSchema).catch(() => undefined))?.items ?? [];
  const timeOf = (event: (typeof events)[number]): number =>
    Date.parse(event.lastTimestamp ?? event.metadata.creationTimestamp);
  const lines = events
    .sort((a, b) => timeOf(b) - timeOf(a))
    .map(({ involvedObject: { kind, name }, message }) => `${kind} ${name}: ${message}`);
  return [...new Set(lines)].slice(0, 3);
}
