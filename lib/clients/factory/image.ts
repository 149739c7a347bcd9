import { createHash } from 'node:crypto';
import { stringify } from 'yaml';
import * as z from 'zod';
import { flag, type ReadContext } from '../../sdk/index.ts';

const PUBLIC_FACTORY = 'https://factory.talos.dev';

const extension = z
  .string()
  .regex(/^([\w.-]+\/)?[\w.-]+$/, 'must be a name like siderolabs/iscsi-tools')
  .transform((name) => (name.includes('/') ? name : `siderolabs/${name}`));

/** A Talos image, as tasks take it. */
export const talosImage = z
  .strictObject({
    version: z
      .string()
      .regex(/^v?\d+\.\d+\.\d+(-[\w.]+)?$/, 'must be a whole version, like v1.12.11')
      .transform((version) => version.replace(/^v?/, 'v'))
      .describe('The Talos version, such as v1.12.11.'),
    extensions: z.array(extension).default([]).describe('Official system extensions, in any order.'),
    kernel_args: z.array(z.string().min(1)).default([]).describe('Extra kernel arguments.'),
    schematic: z
      .string()
      .regex(/^[\da-f]{64}$/, 'must be 64 hex digits')
      .optional()
      .describe('The id of a schematic that the Factory already has, instead of `extensions` and `kernel_args`.'),
    platform: z
      .enum(['metal', 'nocloud', 'openstack', 'cloudstack'])
      .default('metal')
      .describe('`nocloud` reads a cloud-init drive, which static addresses need.'),
    arch: z.enum(['amd64', 'arm64']).default('amd64').describe('The CPU architecture.'),
    secureboot: flag.default(false).describe('Takes the image that is signed for Secure Boot.'),
  })
  .refine(({ schematic, extensions, kernel_args }) => !schematic || extensions.length + kernel_args.length === 0, {
    message: 'a schematic id already fixes the extensions and kernel arguments: give one or the other',
    path: ['schematic'],
  });

export type TalosImage = z.output<typeof talosImage>;
export type ImageFormat = 'iso' | 'qcow2' | 'raw' | 'raw.xz' | 'raw.gz' | 'raw.zst';

export interface ImageDescription {
  schematic: string;
  version: string;
  platform: string;
  /** The container image that installs, or upgrades to, the same Talos. */
  installer: string;
  url(format: ImageFormat): string;
  fileName(format: ImageFormat): string;
}

/** The schematic as the Factory itself writes it. Extensions are sorted, so that their order never makes a new image. */
export function schematicText({ extensions, kernel_args }: TalosImage): string {
  const customization = {
    ...(kernel_args.length > 0 && { extraKernelArgs: kernel_args }),
    ...(extensions.length > 0 && { systemExtensions: { officialExtensions: [...new Set(extensions)].sort() } }),
  };
  return stringify({ customization }, { indent: 4, lineWidth: 0, singleQuote: true });
}

/** Every host asks for its id several times, and writing YAML is slow. */
const knownIds = new Map<string, string>();

export function schematicId(image: TalosImage): string {
  if (image.schematic !== undefined) return image.schematic;
  const key = JSON.stringify(image);
  const id = knownIds.get(key) ?? createHash('sha256').update(schematicText(image)).digest('hex');
  knownIds.set(key, id);
  return id;
}

const secureBootSuffix = (image: TalosImage): string => (image.secureboot ? '-secureboot' : '');
const variant = (image: TalosImage): string => `${image.platform}-${image.arch}${secureBootSuffix(image)}`;

/** A name that differs whenever the content does, which the Factory's own file names do not. */
export function imageFileName(image: TalosImage, format: ImageFormat): string {
  return `talos-${image.version}-${schematicId(image).slice(0, 12)}-${variant(image)}.${format}`;
}

const variables = z.object({ talos_factory_url: z.url({ protocol: /^https?$/ }).default(PUBLIC_FACTORY) });

export async function factoryUrl(ctx: ReadContext): Promise<string> {
  return (await ctx.vars.read(variables)).talos_factory_url.replace(/\/+$/, '');
}

/** Everything about an image that follows from its definition. The Factory is not asked. */
export async function describeImage(ctx: ReadContext, image: TalosImage): Promise<ImageDescription> {
  const factory = await factoryUrl(ctx);
  const { version, platform } = image;
  const schematic = schematicId(image);
  return {
    schematic,
    version,
    platform,
    installer: `${new URL(factory).host}/${platform}-installer${secureBootSuffix(image)}/${schematic}:${version}`,
    url: (format) => `${factory}/image/${schematic}/${version}/${variant(image)}.${format}`,
    fileName: (format) => imageFileName(image, format),
  };
}
