import { proxmoxReader, proxmoxWriter } from '../../lib/clients/proxmox/index.ts';
import { type Change, defineTask, UNKNOWN } from '../../lib/sdk/index.ts';
import { removalChange, removeVm } from './vm/apply/remove.ts';
import { Update } from './vm/apply/update.ts';
import { listOurs } from './vm/observe/find.ts';
import { unmadeTemplate } from './vm/observe/source.ts';
import { adoption, updateChanges } from './vm/plan/changes.ts';
import { asVm, type TemplateParams, templateParams } from './vm/template/params.ts';
import { convert, createTemplate, type ObservedTemplate, observeTemplate } from './vm/template/template.ts';

const idOf = ({ name }: TemplateParams): string => `template ${name}`;

export default defineTask<TemplateParams, ObservedTemplate>({
  name: 'ensure-template',
  summary: 'A Proxmox template made from a cloud image, for ensure-vm to clone.',
  description:
    'The node downloads the image to a storage that takes `import` content, which needs Proxmox VE 8.4 or later. The ' +
    'template gets it as scsi0, with a cloud-init drive, a serial port and a NIC with DHCP. Its disk is never ' +
    'replaced: for another image, use another name.',
  example: `- ensure-template:
    name: ubuntu-24-04
    url: https://cloud-images.ubuntu.com/releases/noble/release/ubuntu-24.04-server-cloudimg-amd64.img
    checksum: "sha256:{{ image_sha256 }}"
    storage: local-lvm
  register: template`,
  returns: {
    name: "The template's name.",
    vmid: 'Its id.',
    node: 'The node that it is on.',
    installer: 'For Talos, the installer image that matches it. Otherwise null.',
  },
  params: templateParams,
  id: idOf,
  observe: observeTemplate,

  plan(params, { owner, found, node, image, edits = [], isAway }) {
    const resource = idOf(params);
    if (isAway) return [];
    if (!found) {
      const fields = { vmid: params.vmid ?? UNKNOWN, node, image: image?.filename, storage: params.storage };
      const given = Object.entries({ ...fields, bridge: params.bridge, ...params.options }).filter(([, to]) => to);
      const details = given.map(([field, to]): Change => ({ action: 'create', resource, field, to, risk: 'safe' }));
      return [{ action: 'create', resource, risk: 'safe' }, ...details];
    }
    const changes = updateChanges(resource, params.name, found.vm, edits);
    if (found.standing === 'unmarked') return [adoption(resource, owner), ...changes];
    if (found.vm.config.template === '1') return changes;
    return [...changes, { action: 'update', resource, field: 'template', from: false, to: true, risk: 'safe' }];
  },

  plannedAs: ({ name, vmid }, { found }) =>
    found?.vm.config.template === '1' ? [] : [name, vmid ?? found?.vm.vmid ?? name].map(unmadeTemplate),

  async apply(params, { actual, changes }, ctx) {
    const pve = await proxmoxWriter(ctx);
    const { owner, found } = actual;
    if (!found) return createTemplate(pve, params, actual);
    const update = new Update(pve, { params: asVm(params), owner, vm: found.vm, fresh: false });
    if (found.standing === 'unmarked') await update.adopt('template');
    await update.apply(changes);
    if (found.vm.config.template !== '1') await convert(pve, found.vm);
  },

  result: ({ name, vmid }, { found, node, image }, unapplied) => ({
    name,
    vmid: found?.vm.vmid ?? (unapplied.length > 0 ? (vmid ?? UNKNOWN) : null),
    node,
    installer: image?.installer ?? null,
  }),

  planRemoval: (params, { found, inUse }) => (found && !inUse ? [removalChange(idOf(params), found)] : []),

  async remove(_params, { actual: { found } }, ctx) {
    if (found) await removeVm(await proxmoxWriter(ctx), found);
  },

  async list(ctx) {
    const ours = await listOurs(await proxmoxReader(ctx), await ctx.cluster(), 'template');
    return ours.map((template) => ({ ...template, state: 'absent' }));
  },
});
