import { parseAllDocuments } from 'yaml';
import * as z from 'zod';
import type { Vars } from '../../common/values.ts';
import type { Identity } from '../core/index.ts';
import { foldDocuments } from './documents.ts';

const listOf = <Item extends z.ZodType>(item: Item) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);
const section = <Shape extends z.ZodRawShape>(shape: Shape) => z.preprocess((value) => value ?? {}, z.object(shape));
/** Keys that must be accepted, but that mean nothing to a simulated node. */
const unread = (keys: string) =>
  Object.fromEntries(keys.split(/\s+/).map((key) => [key, z.unknown().optional()])) as object;

const text = z.string().optional();
const pem = z
  .string()
  .nullish()
  .transform((encoded) => Buffer.from(encoded ?? '', 'base64').toString());
const authority = section({ crt: pem, key: pem }).transform(({ crt, key }): Identity => ({ cert: crt, key }));
const mapping = z.preprocess((value) => value ?? {}, z.record(z.string(), z.unknown()));
const component = { image: text, extraArgs: mapping };

const certificates = listOf(z.object({ crt: pem }).transform(({ crt }) => crt));
const switchable = section({ disabled: z.boolean().optional() });

const deviceSelector = z.record(z.string(), z.unknown());
const addressing = {
  addresses: listOf(z.string()),
  routes: listOf(z.object({ network: text, gateway: text })),
  dhcp: z.boolean().optional(),
  vip: z.object({ ip: z.string() }).optional(),
};
const master = z.object({ interfaces: listOf(z.string()), deviceSelectors: listOf(deviceSelector) }).optional();
const interfaceSchema = z.object({
  ...addressing,
  interface: text,
  deviceSelector: deviceSelector.optional(),
  ignore: z.boolean().optional(),
  vlans: listOf(z.object({ ...addressing, vlanId: z.number() })),
  bridge: master,
  bond: master,
});

const mainSchema = z.strictObject({
  ...unread('debug persist'),
  version: z.literal('v1alpha1'),
  machine: z.strictObject({
    ...unread(`controlPlane pods files env time sysctls sysfs registries systemDiskEncryption features udev
      logging kernel seccompProfiles baseRuntimeSpecOverrides nodeTaints token`),
    type: z.enum(['controlplane', 'worker']),
    ca: authority,
    acceptedCAs: certificates,
    certSANs: listOf(z.string()),
    nodeLabels: mapping,
    nodeAnnotations: mapping,
    kubelet: section({
      ...component,
      extraConfig: mapping,
      registerWithFQDN: z.boolean().optional(),
      nodeIP: section({ validSubnets: listOf(z.string()) }),
    }),
    network: section({ hostname: text, interfaces: listOf(interfaceSchema) }),
    install: section({ disk: text, diskSelector: z.record(z.string(), z.unknown()).optional(), image: text }),
    disks: listOf(z.object({ device: z.string(), partitions: listOf(z.object({ mountpoint: z.string() })) })),
  }),
  cluster: z.strictObject({
    ...unread(`secret token aescbcEncryptionSecret secretboxEncryptionSecret aggregatorCA serviceAccount
      externalCloudProvider extraManifests extraManifestHeaders`),
    acceptedCAs: certificates,
    discovery: section({ enabled: z.boolean().optional() }),
    coreDNS: switchable,
    proxy: switchable,
    inlineManifests: listOf(z.object({ name: z.string(), contents: z.string() })),
    id: text,
    clusterName: z.string().default(''),
    controlPlane: z.object({ endpoint: z.url() }),
    network: section({ cni: section({ name: text }) }),
    ca: authority,
    apiServer: section({ ...component, certSANs: listOf(z.string()), auditPolicy: mapping }),
    controllerManager: section(component),
    scheduler: section(component),
    etcd: section({ ...component, ca: authority, advertisedSubnets: listOf(z.string()) }),
    adminKubeconfig: section({ certLifetime: text }),
    allowSchedulingOnControlPlanes: z.boolean().optional(),
    allowSchedulingOnMasters: z.boolean().optional(),
  }),
});

const selector = section({ match: text });
/** The fields that the guests read, from documents of any kind. */
const extraSchema = z.object({
  kind: z.string(),
  name: z.string().default(''),
  hostname: text,
  auto: z.unknown().optional(),
  link: text,
  parent: text,
  links: listOf(z.string()),
  selector,
  addresses: z.array(z.object({ address: z.string() })).catch([]),
  up: z.boolean().optional(),
  routes: z.array(z.object({ destination: text, gateway: text })).catch([]),
  ingress: z.union([z.string(), z.array(z.object({ subnet: z.string(), except: text }))]).nullish(),
  portSelector: section({ ports: listOf(z.coerce.string()), protocol: text }),
  volumeType: text,
  provisioning: section({
    diskSelector: selector,
    minSize: z.coerce.string().optional(),
    maxSize: z.unknown().optional(),
  }),
});

export type Extra = z.output<typeof extraSchema>;
export type Program = z.output<z.ZodObject<typeof component>>;
export type Interface = z.output<typeof interfaceSchema>;

export interface MachineConfig extends z.output<typeof mainSchema> {
  text: string;
  /** Every document as it was written, the main one first. */
  documents: Vars[];
  ofKind(kind: string): Extra[];
}

function checked<Value>(schema: z.ZodType<Value>, document: unknown): Value {
  const result = schema.safeParse(document);
  if (result.success) return result.data;
  throw new Error(result.error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`).join('; '));
}

/** Throws what a node would not load. */
export function parseConfig(source: string): MachineConfig {
  const all = parseAllDocuments(source).flatMap((document): Vars[] => {
    // The parser's own message quotes the line, which may hold a key.
    if (document.errors[0]) throw new Error(`decode error: yaml: line ${document.errors[0].linePos?.[0].line}`);
    const value = document.toJS();
    return value === null ? [] : [value];
  });
  const [main, ...duplicates] = all.filter(({ kind }) => kind === undefined);
  if (!main) throw new Error('config not found');
  if (duplicates.length > 0) throw new Error('missing kind');
  const others = all.filter((document) => document !== main);
  const extras = others.map((document) => checked(extraSchema, document));
  return {
    ...checked(mainSchema, foldDocuments(main, others)),
    text: source,
    documents: [main, ...others],
    ofKind: (kind) => extras.filter((extra) => extra.kind === kind),
  };
}

export function tagOf(image: string | undefined): string | undefined {
  return image && /:(v\d+\.\d+\.\d+)[^:/]*$/.exec(image)?.[1];
}

export const minorOf = (version: string): number => Number(version.split('.')[1]);

/** For `machine` or `cluster`. The one that issues comes last. */
export const authoritiesOf = ({ ca, acceptedCAs }: { ca: Identity; acceptedCAs: string[] }): string[] => [
  ...acceptedCAs,
  ca.cert,
];

/** Whether each of two nodes takes the other's certificates for Kubernetes. */
export const shareKubernetes = ({ cluster: one }: MachineConfig, { cluster: other }: MachineConfig): boolean =>
  authoritiesOf(one).includes(other.ca.cert) && authoritiesOf(other).includes(one.ca.cert);
