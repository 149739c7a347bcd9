import * as z from 'zod';
import { parseQuietly } from '../../common/quiet-yaml.ts';
import { IchorError } from '../../sdk/index.ts';
import type { Trust } from '../http/index.ts';

const pem = z.string().transform((text) => Buffer.from(text, 'base64').toString());

const kubeconfigSchema = z.object({
  'current-context': z.string().optional(),
  contexts: z.array(z.object({ name: z.string(), context: z.object({ cluster: z.string(), user: z.string() }) })),
  clusters: z.array(
    z.object({
      name: z.string(),
      cluster: z.object({
        server: z.url(),
        'certificate-authority-data': pem.optional(),
        'insecure-skip-tls-verify': z.boolean().optional(),
        'tls-server-name': z.string().optional(),
        'proxy-url': z.string().optional(),
      }),
    }),
  ),
  users: z.array(
    z.object({
      name: z.string(),
      user: z.object({
        'client-certificate-data': pem.optional(),
        'client-key-data': pem.optional(),
        token: z.string().optional(),
      }),
    }),
  ),
});

export interface Credentials {
  server: string;
  tls: Trust;
  token?: string;
  proxy?: string;
}

/** The server and credentials of a kubeconfig's context, which must hold them inline. */
export function parseKubeconfig(text: string, contextName?: string): Credentials {
  const config = kubeconfigSchema.safeParse(parseQuietly(text)).data;
  const wanted = contextName ?? config?.['current-context'] ?? config?.contexts[0]?.name;
  const context = config?.contexts.find(({ name }) => name === wanted)?.context;
  const cluster = config?.clusters.find(({ name }) => name === context?.cluster)?.cluster;
  const user = config?.users.find(({ name }) => name === context?.user)?.user;
  if (!cluster || !user || !(user.token ?? user['client-key-data'])) {
    throw new IchorError(
      `the kubeconfig has no context ${wanted ? `"${wanted}" ` : ''}with a server and inline credentials`,
      {
        hint: '"kubectl config view --minify --flatten" writes one.',
      },
    );
  }
  return {
    server: cluster.server,
    token: user.token,
    proxy: cluster['proxy-url'],
    tls: {
      ca: cluster['certificate-authority-data'],
      insecure: cluster['insecure-skip-tls-verify'],
      servername: cluster['tls-server-name'],
      cert: user['client-certificate-data'],
      key: user['client-key-data'],
    },
  };
}

/** A kubeconfig that holds these credentials and nothing else, for another program. */
export function writeKubeconfig({ server, tls, token, proxy }: Credentials): string {
  const encoded = (text: string | undefined): string | undefined => text && Buffer.from(text).toString('base64');
  const cluster = {
    server,
    'certificate-authority-data': encoded(tls.ca),
    'insecure-skip-tls-verify': tls.insecure,
    'tls-server-name': tls.servername,
    'proxy-url': proxy,
  };
  const user = { token, 'client-certificate-data': encoded(tls.cert), 'client-key-data': encoded(tls.key) };
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'ichor',
    contexts: [{ name: 'ichor', context: { cluster: 'ichor', user: 'ichor' } }],
    clusters: [{ name: 'ichor', cluster }],
    users: [{ name: 'ichor', user }],
  });
}
