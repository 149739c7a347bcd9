import * as z from 'zod';
import { endpointOf } from '../../../lib/clients/http/index.ts';
import { isSignedBy, servingCertificate } from '../../../lib/clients/kubernetes/certificate.ts';
import { BUNDLE_FILE, type TalosClient } from '../../../lib/clients/talos/index.ts';
import { IchorError, type Intent, NotYet, type ReadContext } from '../../../lib/sdk/index.ts';
import { refuseOtherCluster, type Standing } from '../../shared/identity.ts';
import { apiUrl, type Member } from './members.ts';
import { AFTER_ROTATION, connect, probe, unlessSilent } from './reach.ts';

async function standingOf(talos: TalosClient, member: Member, isControlPlane: boolean): Promise<Standing> {
  const found = await probe(talos, member);
  if (found.state === 'foreign') return 'foreign';
  if (found.state !== 'ours') return found.state === 'maintenance' ? 'empty' : 'silent';
  // A control plane is only ready while etcd runs, which saves a call.
  const hasData = (isControlPlane && found.status.ready) || (await found.node.hasEtcdData().catch(unlessSilent));
  if (hasData === undefined) return 'silent';
  return hasData ? 'holder' : 'empty';
}

/** What is no address is for apply-talos-config to refuse. */
const addressVariables = z.object({
  cluster_vip: z.union([z.ipv4(), z.ipv6()]).optional().catch(undefined),
  cluster_endpoint: z.url().optional().catch(undefined),
});

async function refuseTakenAddress({ ctx, bundle }: TalosClient, variable: string, url: string): Promise<void> {
  const certificate = await servingCertificate(ctx, endpointOf(new URL(url)));
  // A load balancer may answer with a certificate of its own.
  if (!certificate?.subject?.split('\n').includes('CN=kube-apiserver')) return;
  if (bundle?.inUse.kubernetes.some((pem) => isSignedBy(certificate, Buffer.from(pem, 'base64').toString()))) return;
  throw new IchorError(`another cluster's Kubernetes API answers at ${url}, which is this one's ${variable}`, {
    hint: `Give this cluster a ${variable} of its own. If that one is meant, check cluster_name and fetch its secrets. ${bundle ? AFTER_ROTATION : ''}`.trim(),
    position: ctx.vars.positionOf(variable),
  });
}

async function refuseTakenAddresses(talos: TalosClient, controlPlanes: readonly Member[]): Promise<void> {
  const variables = await talos.ctx.vars.read(addressVariables).catch((error: unknown) => {
    // An address that is yet to be allocated is nobody else's.
    if (!(error instanceof NotYet)) throw error;
  });
  const { cluster_vip: vip, cluster_endpoint: endpoint } = variables ?? {};
  if (vip) await refuseTakenAddress(talos, 'cluster_vip', apiUrl(vip));
  // The name of a cluster that has its secrets and machines may have been handed on to its successor.
  const isNew = !talos.bundle || controlPlanes.every(({ mayExist }) => !mayExist);
  if (endpoint && isNew) await refuseTakenAddress(talos, 'cluster_endpoint', endpoint);
}

export async function checkCluster(
  { control_planes: heads, workers }: { control_planes: Member[]; workers: Member[] },
  intent: Intent,
  ctx: ReadContext,
): Promise<void> {
  const [talos, secrets] = await Promise.all([connect(ctx), ctx.secrets()]);
  await refuseOtherCluster(ctx, intent, {
    title: 'control planes',
    heads,
    others: workers,
    path: secrets.location(BUNDLE_FILE),
    hasSecrets: talos.bundle !== undefined,
    remedy: talos.bundle ? AFTER_ROTATION : 'With its talosconfig, "ichor import" recovers it.',
    ask: (machine) => standingOf(talos, machine, heads.includes(machine)),
  });
  await refuseTakenAddresses(talos, heads);
}
