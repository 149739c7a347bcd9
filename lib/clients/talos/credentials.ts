// The administrator's talosconfig and kubeconfig.
import { createHash } from 'node:crypto';
import { stringify } from 'yaml';
import * as z from 'zod';
import { parseQuietly } from '../../common/quiet-yaml.ts';
import type { ReadContext } from '../../sdk/index.ts';
import { certificatesIn, isSignedBy } from '../kubernetes/certificate.ts';
import { BUNDLE_FILE, type Bundle, privateCopy } from './bundle.ts';
import type { Talosctl } from './talosctl.ts';

export const TALOSCONFIG_FILE = 'talosconfig';

const talosconfigSchema = z.looseObject({
  context: z.string(),
  contexts: z.record(
    z.string(),
    z.looseObject({ endpoints: z.array(z.string()).default([]), ca: z.string(), crt: z.string(), key: z.string() }),
  ),
});

/** What matters about a client's credentials for Talos or Kubernetes. Certificates are base64 PEM. */
export interface Credentials {
  text: string;
  /** The authorities that it trusts. */
  ca: string;
  crt: string;
  issued: Date;
  expires: Date;
  endpoints: string[];
}

export interface Login extends Credentials {
  key: string;
  /** Tells it from any other. */
  id: string;
}

const decoded = (base64: string): string => Buffer.from(base64, 'base64').toString();

/** A certificate that cannot be read counts as long expired. */
function lifeOf(crt: string): Pick<Credentials, 'crt' | 'issued' | 'expires'> {
  const { validFrom = 0, validTo = 0 } = certificatesIn(decoded(crt))[0] ?? {};
  return { crt, issued: new Date(validFrom), expires: new Date(validTo) };
}

/** Whether they trust each of these authorities, and are from one of them. */
export function belongTo({ ca, crt }: Credentials, authorities: readonly string[]): boolean {
  const [certificate] = certificatesIn(decoded(crt));
  const pems = authorities.map(decoded);
  return pems.every((pem) => decoded(ca).includes(pem)) && (!certificate || isSignedBy(certificate, pems.join('')));
}

/** Gives undefined for what is not a talosconfig. */
export function parseTalosconfig(ctx: ReadContext, text: string | undefined): Login | undefined {
  const { data } = talosconfigSchema.safeParse(parseQuietly(text ?? ''));
  const context = data?.contexts[data.context];
  if (text === undefined || !context) return undefined;
  const { ca, crt, key, endpoints } = context;
  ctx.redact(key);
  return { text, ca, key, endpoints, ...lifeOf(crt), id: createHash('sha256').update(text).digest('hex') };
}

async function storedLogin(ctx: ReadContext): Promise<Login | undefined> {
  const secrets = await ctx.secrets();
  const text = await ctx.cached(secrets.location(TALOSCONFIG_FILE), () => secrets.read(TALOSCONFIG_FILE));
  return ctx.derived(`talosconfig ${text}`, () => parseTalosconfig(ctx, text));
}

/** Where the control planes were at the end of the last run, for tasks that come before the machines. */
export async function storedEndpoints(ctx: ReadContext): Promise<string[]> {
  return (await storedLogin(ctx))?.endpoints ?? [];
}

const kubeconfigSchema = z.object({
  clusters: z.array(z.object({ cluster: z.object({ server: z.string(), 'certificate-authority-data': z.string() }) })),
  users: z.array(
    z.object({ user: z.object({ 'client-certificate-data': z.string(), 'client-key-data': z.string() }) }),
  ),
});

/** Reads a kubeconfig of the form that Talos issues, and gives undefined for anything else. */
export function parseIssuedKubeconfig(ctx: ReadContext, text: string | undefined): Credentials | undefined {
  const { data } = kubeconfigSchema.safeParse(parseQuietly(text ?? ''));
  const [cluster, user] = [data?.clusters[0]?.cluster, data?.users[0]?.user];
  if (text === undefined || !cluster || !user) return undefined;
  ctx.redact(user['client-key-data']);
  const life = lifeOf(user['client-certificate-data']);
  return { text, ca: cluster['certificate-authority-data'], ...life, endpoints: [cluster.server] };
}

/** Makes a new administrator's talosconfig from the bundle alone. */
export async function generateTalosconfig(talosctl: Talosctl, bundle: Bundle, endpoints: string[]): Promise<string> {
  const { ctx } = talosctl;
  const { name } = await ctx.cluster();
  const secrets = await privateCopy(ctx, bundle.text, BUNDLE_FILE);
  const args = ['gen', 'config', name, 'https://localhost:6443', '--with-secrets', secrets];
  const { stdout } = await talosctl.run([...args, '-t', 'talosconfig', '-o', '-']);
  const config = talosconfigSchema.parse(parseQuietly(stdout));
  for (const context of Object.values(config.contexts)) {
    ctx.redact(context.key);
    const ca = Buffer.from(bundle.inUse.talos.map(decoded).join('')).toString('base64');
    Object.assign(context, { ca, endpoints, nodes: endpoints.slice(0, 1) });
  }
  return stringify(config, { lineWidth: 0 });
}

const DAY_MS = 86_400_000;

/** The login for this run: the stored one while that is good, else a new one. */
export async function loginFor(talosctl: Talosctl, bundle: Bundle): Promise<Login | undefined> {
  const { ctx } = talosctl;
  const stored = await storedLogin(ctx);
  return ctx.derived(`talos login ${stored?.id} ${bundle.inUse.talos}`, async () => {
    const isGood = stored && belongTo(stored, bundle.inUse.talos) && stored.expires.getTime() > Date.now() + DAY_MS;
    return isGood ? stored : parseTalosconfig(ctx, await generateTalosconfig(talosctl, bundle, []));
  });
}
