import { stringify } from 'yaml';
import { makeCertificate } from '../../core/index.ts';
import { packTexts } from '../../core/tar.ts';
import { authoritiesOf } from '../config.ts';
import type { TalosNode } from '../node.ts';
import { requireControlPlane } from './rpc.ts';

const UNIT_MS: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000 };

function goDuration(text: string): number {
  return [...text.matchAll(/([\d.]+)([hms])/g)].reduce(
    (sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0),
    0,
  );
}

/** Works before bootstrap, and issues a new certificate each time. */
export async function kubeconfig(node: TalosNode): Promise<object[]> {
  requireControlPlane(node, 'kubeconfig');
  const { ca, clusterName, controlPlane, adminKubeconfig } = node.settings.cluster;
  const { cert, key } = await makeCertificate({
    subject: 'O=system:masters, CN=admin',
    issuer: ca,
    notBefore: new Date(Date.now() - 10_000),
    notAfter: new Date(Date.now() + goDuration(adminKubeconfig.certLifetime ?? '8760h')),
  });
  const encoded = (pem: string): string => Buffer.from(pem).toString('base64');
  const authorities = encoded(authoritiesOf(node.settings.cluster).join(''));
  const name = `admin@${clusterName}`;
  const file = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [
      { name: clusterName, cluster: { server: controlPlane.endpoint, 'certificate-authority-data': authorities } },
    ],
    users: [{ name, user: { 'client-certificate-data': encoded(cert), 'client-key-data': encoded(key) } }],
    contexts: [{ name, context: { cluster: clusterName, namespace: 'default', user: name } }],
    'current-context': name,
  };
  return [{ bytes: packTexts({ kubeconfig: stringify(file, { lineWidth: 0 }) }) }];
}
