import { parseAllDocuments, parseDocument, stringify } from 'yaml';
import { withUnixLineEnds } from '../../common/line-ends.ts';
import { isMapping, type Vars } from '../../common/values.ts';
import { IchorError, type ReadContext } from '../../sdk/index.ts';
import { BUNDLE_FILE, type Bundle, privateCopy } from './bundle.ts';
import { type Talosctl, TalosctlError } from './talosctl.ts';

/** The name under which the main document is listed. The others go by `Kind` or `Kind/name`. */
export const MAIN = 'v1alpha1';

/** Keys whose values are, or often hold, credentials. Everything beneath such a key counts. */
const SECRET_KEY =
  /^(key|auth|env|environment|contents?|headers?|extraManifestHeaders)$|(token|secret|password|passphrase|privateKey|presharedKey)$/i;

function isSecretPath(path: readonly string[]): boolean {
  return path.some((key) => SECRET_KEY.test(key)) || path.at(-1) === 'crt' || path.join('.') === 'cluster.id';
}

/** A copy of part of a config in which each secret is replaced. */
export function mapSecrets(value: unknown, path: readonly string[], replace: (secret: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => mapSecrets(item, path, replace));
  if (!isMapping(value)) return value !== undefined && isSecretPath(path) ? replace(value) : value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mapSecrets(item, [...path, key], replace)]),
  );
}

/** Short values under a secret's key are words like `true`, which must not be blanked out of all output. */
const MIN_SECRET_LENGTH = 12;

function redactSecretsIn(ctx: ReadContext, value: unknown): void {
  mapSecrets(value, [], (secret) => {
    if (typeof secret === 'string' && secret.length >= MIN_SECRET_LENGTH) ctx.redact(secret);
  });
}

export function parseDocuments(text: string, what: string): unknown[] {
  return parseAllDocuments(withUnixLineEnds(text)).flatMap((document) => {
    const [error] = document.errors;
    if (error) throw new IchorError(`${what} is not YAML (${error.code} at line ${error.linePos?.[0].line ?? 1})`);
    const value: unknown = document.toJS();
    return value === null || value === undefined ? [] : [value];
  });
}

/** YAML that talosctl reads as it was meant: `off` and `0644` in quotes stay text. */
export function toYaml(documents: readonly unknown[]): string {
  return documents.map((document) => stringify(document, { version: '1.1', lineWidth: 0 })).join('---\n');
}

/** A whole machine config. It holds the cluster's keys. */
export class MachineConfig {
  readonly documents = new Map<string, Vars>();

  constructor(
    ctx: ReadContext,
    readonly text: string,
  ) {
    for (const document of parseDocuments(text, 'the machine config').filter(isMapping)) {
      const name = [document.kind ?? MAIN, document.name].filter((part) => part !== undefined).join('/');
      this.documents.set(name, document);
      redactSecretsIn(ctx, document);
    }
  }

  /** A value of the main document, or of a named one. */
  at(path: string, document = MAIN): unknown {
    const step = (value: unknown, key: string): unknown => (isMapping(value) ? value[key] : undefined);
    return path.split('.').reduce(step, this.documents.get(document));
  }

  textAt(path: string, document = MAIN): string | undefined {
    const value = this.at(path, document);
    return typeof value === 'string' && value !== '' ? value : undefined;
  }

  get hostname(): string | undefined {
    return this.textAt('hostname', 'HostnameConfig') ?? this.textAt('machine.network.hostname');
  }

  get endpoint(): string | undefined {
    return this.textAt('cluster.controlPlane.endpoint');
  }

  get isControlPlane(): boolean {
    return this.at('machine.type') !== 'worker';
  }
}

export interface ConfigRequest {
  role: 'controlplane' | 'worker';
  endpoint: string;
  contract: string;
  kubernetesVersion: string;
  installer: string;
  /** Unset for a disk image, which is already installed. */
  installDisk: string | undefined;
  additionalSans: readonly string[];
  /** Merge patches, applied in order, each a list of documents. */
  patches: readonly (readonly unknown[])[];
}

function pathsIn(value: unknown): string[][] {
  if (Array.isArray(value)) return value.flatMap(pathsIn);
  const entries = isMapping(value) ? Object.entries(value) : [];
  return entries.length === 0 ? [[]] : entries.flatMap(([key, item]) => pathsIn(item).map((path) => [key, ...path]));
}

/** Names the keys without their values: under a misspelt key, a secret is not known for one. */
function describeUnknown(yaml: string): string {
  const paths = pathsIn(parseDocument(yaml).toJS()).map((path) => path.join('.'));
  return `a patch has unknown keys: ${[...new Set(paths)].join(', ')}`;
}

function invalid(error: unknown): never {
  if (!(error instanceof TalosctlError)) throw error;
  const reason = error.unknownKeys
    ? describeUnknown(error.unknownKeys)
    : error.reason
        .replace(/\S*\/ichor-[^\s:]+/g, 'the config')
        .replace('config JSON patch', 'a patch')
        .slice(0, 600);
  throw new IchorError(`the Talos config is not valid: ${reason}`, { hint: "Correct this host's patches." });
}

export async function generateConfig(talosctl: Talosctl, bundle: Bundle, request: ConfigRequest): Promise<string> {
  const { ctx } = talosctl;
  // The plain flag would patch both kinds of config, and fail on a key that only one has.
  const patchFlag = request.role === 'worker' ? '--config-patch-worker' : '--config-patch-control-plane';
  for (const patch of request.patches) redactSecretsIn(ctx, patch);
  const patches = await Promise.all(request.patches.map((patch) => privateCopy(ctx, toYaml(patch), 'patch.yaml')));
  const args = [
    ...['gen', 'config', (await ctx.cluster()).name, request.endpoint, '-t', request.role, '-o', '-'],
    `--with-secrets=${await privateCopy(ctx, bundle.text, BUNDLE_FILE)}`,
    `--talos-version=${request.contract}`,
    `--kubernetes-version=${request.kubernetesVersion.replace(/^v/, '')}`,
    `--install-image=${request.installer}`,
    `--install-disk=${request.installDisk ?? ''}`,
    ...request.additionalSans.map((name) => `--additional-sans=${name}`),
    ...patches.map((path) => `${patchFlag}=@${path}`),
    ...['--with-docs=false', '--with-examples=false'],
  ];
  return ctx.shared(
    `talos config ${JSON.stringify(args)}`,
    async () => (await talosctl.run(args).catch(invalid)).stdout,
  );
}

/** `gen config` does not check what patches made of a config. */
export async function validateConfig(talosctl: Talosctl, config: MachineConfig, installs: boolean): Promise<void> {
  const { ctx } = talosctl;
  const path = await privateCopy(ctx, config.text, 'config.yaml');
  const args = ['validate', '-c', path, '-m', installs ? 'metal' : 'cloud'];
  const { stdout, stderr } = await ctx.shared(`talos ${args.join(' ')}`, () => talosctl.run(args).catch(invalid));
  for (const line of `${stdout}\n${stderr}`.split('\n')) {
    if (line.trim() !== '' && !line.includes(path)) ctx.warn(`Talos config: ${line.replace(/^WARNING: /, '')}`);
  }
}
