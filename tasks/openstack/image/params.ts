import * as z from 'zod';
import { imageFileName, talosImage } from '../../../lib/clients/factory/index.ts';
import { checksum } from '../../../lib/clients/http/index.ts';
import { isMapping } from '../../../lib/common/values.ts';
import { presence } from '../../../lib/sdk/index.ts';
import { resourceName } from '../support/params.ts';

const webUrl = z.url({ protocol: /^https?$/ });

export const imageParams = z
  .strictObject({
    name: resourceName.optional().describe("The image's name. A Talos image names itself."),
    talos: z
      .preprocess((image) => (isMapping(image) ? { platform: 'openstack', ...image } : image), talosImage)
      .optional()
      .describe("Talos's disk image from the Image Factory. Its platform is openstack unless given."),
    url: webUrl.optional().describe('A disk image to download, plain or `.gz`.'),
    file: z.string().min(1).optional().describe('A disk image on this machine, plain or `.gz`.'),
    checksum: checksum.optional().describe('The checksum of that file, as `sha256:HEX`.'),
    checksum_url: webUrl.optional().describe('Instead of `checksum`: a list like SHA256SUMS that names the `url`.'),
    format: z.enum(['qcow2', 'raw']).optional().describe('The disk format. Default: raw for Talos, else qcow2.'),
    properties: z
      .record(z.string().regex(/^\w+$/), z.union([z.string(), z.number(), z.boolean()]).transform(String))
      .default({})
      .describe('Properties such as `hw_firmware_type`. Like all of the above, only read at creation.'),
    state: presence,
  })
  .superRefine(({ name, talos, url, file, checksum: sum, checksum_url }, check) => {
    const refuse = (key: string, message: string): void => check.addIssue({ code: 'custom', path: [key], message });
    if ([talos, url, file].filter(Boolean).length > 1) refuse('url', 'give only one of talos, url and file');
    if (talos && name) refuse('name', 'cannot be chosen for Talos, whose name holds its version and schematic');
    if (!talos && !name) refuse('name', 'is required');
    if (checksum_url && (sum || !url)) refuse('checksum_url', 'needs url, and no checksum beside it');
    if (sum && !url && !file) refuse('checksum', 'needs url or file');
    if (/\.(xz|bz2|zst|zip|tar|tar\.gz|tgz|ova)([?#]|$)/i.test(url ?? file ?? '')) {
      refuse(url ? 'url' : 'file', 'only a plain or gzipped image can be uploaded');
    }
  });

export type ImageParams = z.output<typeof imageParams>;

export const formatOf = ({ format, talos }: ImageParams): 'qcow2' | 'raw' => format ?? (talos ? 'raw' : 'qcow2');

export const hasSource = ({ talos, url, file }: ImageParams): boolean => Boolean(talos ?? url ?? file);

export function imageName(params: ImageParams): string {
  return params.talos ? imageFileName(params.talos, formatOf(params)) : (params.name ?? '');
}
