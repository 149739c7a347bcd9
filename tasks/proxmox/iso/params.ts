import { basename } from 'node:path';
import * as z from 'zod';
import { imageFileName, talosImage } from '../../../lib/clients/factory/index.ts';
import { checksum } from '../../../lib/clients/http/index.ts';
import { presence } from '../../../lib/sdk/index.ts';

const ISO_NAME = /^\w[\w.-]*\.(iso|img)$/i;

const written = z.strictObject({
  storage: z
    .string()
    .regex(/^[a-z][\w.-]*$/i, 'is not the name of a storage')
    .default('local')
    .describe('A storage that takes ISO images.'),
  node: z.string().optional().describe('The Proxmox node. It may be left out where there is only one.'),
  talos: talosImage.optional().describe('A Talos ISO from the Image Factory that `talos_factory_url` names.'),
  form: z
    .enum(['iso', 'image'])
    .default('iso')
    .describe("With `talos`: `image` stores the installed disk in place of the ISO, for a disk's `import_from`."),
  url: z
    .url({ protocol: /^https?$/ })
    .optional()
    .describe('A URL for the node to download. If it cannot, the file is downloaded here and uploaded.'),
  file: z.string().min(1).optional().describe('A file on this machine to upload.'),
  name: z
    .string()
    .regex(ISO_NAME, 'must end in .iso or .img, and hold only letters, digits, ".", "_" and "-"')
    .optional()
    .describe('The name to store it under. By default that of the URL or file. A Talos ISO names itself.'),
  checksum: checksum.optional().describe('Such as `sha256:HEX`. It is checked when the file is fetched.'),
  state: presence,
});

export type IsoParams = z.output<typeof written>;

export const formatOf = ({ form }: Pick<IsoParams, 'form'>): 'iso' | 'qcow2' => (form === 'iso' ? 'iso' : 'qcow2');

/** What the storage must take. */
export const contentOf = ({ form }: IsoParams): 'iso' | 'import' => (form === 'iso' ? 'iso' : 'import');

/** The name on the storage. */
export function storedName({ name, talos, form, url, file = '' }: IsoParams): string {
  if (talos) return imageFileName(talos, formatOf({ form }));
  return (
    name ?? basename(url !== undefined && URL.canParse(url) ? new URL(url).pathname : file).replace(/[^\w.-]/g, '_')
  );
}

export function volumeId(iso: IsoParams): string {
  return `${iso.storage}:${contentOf(iso)}/${storedName(iso)}`;
}

function problemWith(iso: IsoParams): { message: string; path?: string[] } | undefined {
  const sources = [iso.talos, iso.url, iso.file].filter((source) => source !== undefined).length;
  const isRemovalByName = sources === 0 && iso.state === 'absent' && iso.name !== undefined;
  if (sources !== 1 && !isRemovalByName) return { message: 'give exactly one of talos, url and file' };
  if (iso.form === 'image' && !iso.talos) return { message: 'image needs talos', path: ['form'] };
  if (iso.form === 'image' && iso.talos?.secureboot) {
    return { message: 'a Secure Boot image needs its keys enrolled, so install it from its ISO', path: ['form'] };
  }
  if (iso.talos) {
    const message = 'cannot be chosen for a Talos ISO, whose name holds its version and schematic';
    return iso.name === undefined ? undefined : { message, path: ['name'] };
  }
  if (iso.name !== undefined || ISO_NAME.test(storedName(iso))) return undefined;
  return { message: `"${storedName(iso)}" does not end in .iso or .img, so give the file a name` };
}

export const isoParams = written.superRefine((iso, check) => {
  const problem = problemWith(iso);
  if (problem) check.addIssue({ code: 'custom', ...problem });
});
