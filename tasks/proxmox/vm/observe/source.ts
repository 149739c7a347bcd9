import { choices, listStorages, type ProxmoxReader, requireStorage } from '../../../../lib/clients/proxmox/index.ts';
import { IchorError, isUnknown } from '../../../../lib/sdk/index.ts';
import { DRIVE_SLOT, labelOf, parseDrive, slotsOf, storageOf, type Vm } from '../model.ts';
import type { VmParams } from '../params/vm.ts';
import { readVm } from './find.ts';
import { listVms } from './list.ts';

/** How `ctx.planned` knows a template that cannot be cloned yet. Its id will not do, as that covers adoption too. */
export const unmadeTemplate = (nameOrId: string | number): string => `unmade template ${nameOrId}`;

/** The VM that `clone` names. Undefined if it names none, or one that a dry run has not made. */
export async function findSource(pve: ProxmoxReader, { clone }: VmParams, node: string): Promise<Vm | undefined> {
  if (clone === undefined || clone === null || isUnknown(clone)) return undefined;
  if (pve.ctx.check && pve.ctx.planned.has(unmadeTemplate(clone))) return undefined;
  const all = await listVms(pve);
  const named = all.filter(({ vmid, name }) => clone === vmid || clone === name);
  const templates = named.filter(({ template }) => template);
  const local = templates.filter((template) => template.node === node);
  const [source, ...others] = [local, templates, named].find((some) => some.length > 0) ?? [];
  if (!source) {
    if (pve.ctx.resultOnly) return undefined;
    const names = all.flatMap(({ template, name }) => (template && name ? [name] : []));
    throw new IchorError(`there is no template ${clone} that ${pve.identity} can see`, {
      hint: `${choices(String(clone), names)} ensure-template makes one.`,
    });
  }
  if (others.length === 0) return readVm(pve, source, String(clone));
  throw new IchorError(`VMs ${[source, ...others].map(({ vmid }) => vmid).join(' and ')} are all named ${clone}`, {
    hint: 'Give clone the id of the one that is meant.',
  });
}

/** The storage of each drive that has a volume. */
export function storagesOf({ config }: Pick<Vm, 'config'>, cds = true): string[] {
  const drives = slotsOf(config, DRIVE_SLOT).map((slot) => parseDrive(config[slot] ?? ''));
  const counted = drives.filter(({ media }) => cds || media !== 'cdrom');
  return [...new Set(counted.flatMap(({ file }) => storageOf(file) ?? []))];
}

export interface Route {
  /** Where a full clone's disks are put, if not beside the source's. */
  storage: string | undefined;
  /** Whether the clone can be made straight on its node. Otherwise it is made beside the source, and migrated. */
  direct: boolean;
}

export async function routeOf(pve: ProxmoxReader, params: VmParams, source: Vm, node: string): Promise<Route> {
  const inherited = slotsOf(params.disks, DRIVE_SLOT).filter((slot) => slot in source.config);
  const elsewhere = inherited.find((slot) => {
    const wanted = params.disks[slot]?.storage;
    return wanted !== undefined && wanted !== storageOf(source.config[slot]);
  });
  const storage = elsewhere === undefined ? undefined : params.disks[elsewhere]?.storage;
  const notLinked = (why: string): IchorError =>
    new IchorError(`a linked clone of ${labelOf(source)} is not possible: ${why}`, { hint: 'Set full_clone: true.' });
  if (!params.full_clone && source.config.template !== '1') throw notLinked('it is not a template');
  if (!params.full_clone && storage !== undefined) throw notLinked(`${elsewhere} would be on another storage`);
  if (storage !== undefined) await requireStorage(pve, source.node, storage, 'images');
  if (source.node === node) return { storage, direct: true };

  const disks = storage === undefined ? storagesOf(source, false) : [storage];
  for (const name of disks) await requireStorage(pve, node, name, 'images');
  const shared = (await listStorages(pve, source.node)).filter((one) => one.shared).map(({ name }) => name);
  const direct = [...storagesOf(source), ...disks].every((name) => shared.includes(name));
  if (!direct && !params.full_clone) throw notLinked(`its storage is on ${source.node}, and not shared with ${node}`);
  return { storage, direct };
}
