import * as z from 'zod';
import { talosImage } from '../../../../lib/clients/factory/index.ts';
import { checksum } from '../../../../lib/clients/http/index.ts';
import { isMapping } from '../../../../lib/common/values.ts';
import { presence } from '../../../../lib/sdk/index.ts';
import { bridgeName, storageName } from '../params/devices.ts';
import { nodeName, options, poolName, type VmParams, vmId, vmName, vmParams } from '../params/vm.ts';

const webUrl = z.url({ protocol: /^https?$/ });

export const templateParams = z
  .strictObject({
    name: vmName.describe("The template's name."),
    vmid: vmId
      .nullish()
      .describe('Its id. Without one it is found by name, and made with the first free id from 9000.'),
    node: nodeName.nullish().describe('Where it is made. Default: `proxmox_node`.'),
    state: presence,
    url: webUrl.optional().describe('An uncompressed disk image.'),
    checksum: checksum.optional().describe('The checksum of that file, as `sha256:HEX`.'),
    checksum_url: webUrl
      .optional()
      .describe('Instead of `checksum`: a list like SHA256SUMS that names the file. Only read at creation.'),
    format: z
      .enum(['qcow2', 'raw', 'vmdk'])
      .optional()
      .describe("The image's format. Default: the URL's ending, where `.img` means qcow2."),
    talos: z
      .preprocess((image) => (isMapping(image) ? { platform: 'nocloud', ...image } : image), talosImage)
      .optional()
      .describe("Instead of `url`: Talos's disk image from the Image Factory. Its platform is nocloud unless given."),
    storage: storageName.optional().describe('Where its disk is made. Only read at creation.'),
    image_storage: storageName.default('local').describe('Where the image is downloaded. It must take `import`.'),
    bridge: bridgeName.optional().describe('The bridge of its NIC. Default at creation: vmbr0.'),
    pool: poolName.nullish().describe('The pool that it belongs to.'),
    options: options.default({}).describe("Other keys of Proxmox's VM configuration, such as `agent: true`."),
  })
  .superRefine(({ state, url, checksum: sum, checksum_url, talos, storage, format }, check) => {
    const refuse = (name: string, message: string): void => check.addIssue({ code: 'custom', path: [name], message });
    if (state === 'absent') return;
    if ((url === undefined) === (talos === undefined)) refuse('url', 'give either url or talos');
    if (sum && checksum_url) refuse('checksum_url', 'give either checksum or checksum_url');
    if (talos && (sum || checksum_url || format)) refuse('talos', 'takes neither checksum nor format');
    if (talos?.secureboot) refuse('talos', 'a Secure Boot image needs its keys enrolled, so install it from its ISO');
    if (storage === undefined) refuse('storage', 'is required, such as local-lvm');
    if (url !== undefined && /\.(gz|xz|bz2|zst|lzo|zip|tar|iso|ova)([?#]|$)/i.test(url)) {
      refuse('url', 'Proxmox imports only a plain qcow2, raw or vmdk image');
    }
  });

export type TemplateParams = z.output<typeof templateParams>;

/** What is compared with a template that exists. */
export function asVm({ name, vmid, pool, bridge, options: declared }: TemplateParams): VmParams {
  const networks = bridge === undefined ? {} : { net0: { bridge } };
  return { ...vmParams.parse({ name, vmid, pool, networks, state: 'present' }), options: declared };
}

/** The VM that is made, and then turned into the template. */
export function asNewVm(params: TemplateParams, image: string): VmParams {
  const { storage, bridge, talos } = params;
  const agent = talos?.extensions.includes('siderolabs/qemu-guest-agent') || null;
  // Cloud images put their console on the serial port, and some do not boot without one.
  const defaults = { memory: 2048, cpu: 'x86-64-v2-AES', scsihw: 'virtio-scsi-pci', ostype: 'l26', serial0: 'socket' };
  return {
    ...asVm(params),
    boot: ['scsi0'],
    disks: { scsi0: { storage, import_from: image, discard: true } },
    networks: { net0: { bridge } },
    cloud_init: {},
    // Cloud-init leaves a NIC down unless it is told how to address it.
    options: { ...defaults, agent, ipconfig0: 'ip=dhcp', ...params.options },
  };
}
