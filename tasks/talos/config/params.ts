import * as z from 'zod';
import { flag, orUnknown } from '../../../lib/sdk/index.ts';
import { host } from '../cluster/members.ts';
import { installer, version } from '../cluster/versions.ts';

const ip = z.union([z.ipv4('must be an IP address, with no prefix length'), z.ipv6()]);
const device = z.string().regex(/^\/dev\/[\w./:@+-]+$/, 'must be a path under /dev');
const document = z.record(z.string(), z.unknown());

/** The parameters from which a node's config is made. */
export const configParams = {
  role: z.enum(['controlplane', 'worker']).describe('What the node is. It cannot be changed later.'),
  kubernetes_version: version.describe('For a new cluster. A running one keeps its version until `upgrade-k8s`.'),
  installer: installer.describe('The installer image, with the same schematic as the ISO or disk image.'),
  install_disk: device
    .nullish()
    .describe('Where Talos is installed, best as a path under /dev/disk/by-id. Leave it out for a disk image.'),
  data_disk: device.nullish().describe('A disk that holds data. Talos is never installed on it, nor wipes it.'),
  data_mount: z
    .string()
    .regex(/^\/var(\/\w[\w.-]*)+$/, 'must be a folder under /var, such as /var/mnt/data')
    .nullish()
    .describe('Where `data_disk` is mounted. A blank disk is formatted first.'),
  endpoint: orUnknown(z.url({ protocol: /^https$/ }).nullish())
    .optional()
    .describe("The Kubernetes API's URL. Default: the VIP, else a control plane's address."),
  vip: ip.nullish().describe('An address that the control planes share for the Kubernetes API.'),
  additional_sans: z.array(host).default([]).describe('Further names and addresses for the certificates of both APIs.'),
  mac: orUnknown(z.mac().toLowerCase().nullish())
    .optional()
    .describe('The NIC that gets `ip` and `vip`. A machine that lacks it is not given the config.'),
  ip: z
    .union([z.cidrv4('must be an address with its prefix length, such as 192.0.2.11/24'), z.cidrv6()])
    .nullish()
    .describe('A static address in CIDR form. Unset means DHCP.'),
  gateway: ip.nullish().describe('The default route, with `ip`.'),
  nameservers: z.array(ip).nullish().describe('DNS servers.'),
  schedule_on_control_planes: flag.default(false).describe('Whether control planes take workloads.'),
  patches: z
    .array(z.union([z.string(), document, z.array(document)]))
    .default([])
    .describe(
      'Merge patches, applied last and in order: mappings, YAML text, `@FILE`, or `secret:FILE` in the secrets folder.',
    ),
};

export const configDefaults = { kubernetes_version: 'kubernetes_version' };

export type ConfigParams = z.output<z.ZodObject<typeof configParams>> & { name: string };
