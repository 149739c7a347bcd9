import {
  apiPath,
  lostItsWorker,
  missingPrivileges,
  type ProxmoxWriter,
} from '../../../../lib/clients/proxmox/index.ts';
import { IchorError } from '../../../../lib/sdk/index.ts';
import { type Config, DRIVE_SLOT, labelOf, parseDrive, slotsOf, type Vm } from '../model.ts';
import type { Blueprint } from '../observe/creatable.ts';
import { findVm, type Sought } from '../observe/find.ts';
import { allocateId } from '../observe/ids.ts';
import { aclPath } from '../observe/preflight.ts';
import { failedWith, LONG_WORK_MS, readConfig, vmPath } from '../observe/read.ts';
import { routeOf, storagesOf } from '../observe/source.ts';
import { describedAs, markedTags, printStamp, signedUuid } from '../ownership.ts';
import type { VmParams } from '../params/vm.ts';
import { creationConfig } from '../plan/blueprint.ts';
import { parseProperties, printProperties } from '../properties.ts';
import { writeRecord } from '../record.ts';
import { allocating, copying, runState } from '../run-state.ts';
import { clearStub, removalByHand } from '../stub.ts';
import { migrate } from './migrate.ts';
import { start } from './power.ts';
import { Update } from './update.ts';
import { refuseExposedPassword } from './write.ts';

/** Returns if another try can succeed: the stub is gone, or any other id will do. */
async function getPastStub(
  pve: ProxmoxWriter,
  stub: Pick<Vm, 'node' | 'vmid'>,
  { name, isFixed, isLast }: { name: string; isFixed: boolean; isLast: boolean },
): Promise<void> {
  const lost = `Proxmox lost the worker that was to make ${name}`;
  const isCleared = await clearStub(pve.ctx, stub);
  if (isCleared) (await runState(pve)).claims.delete(stub.vmid);
  if (isCleared && !isLast) return;
  if (isCleared) throw new IchorError(lost, { hint: 'Run again.' });
  const left = `${lost}, and left an empty, locked VM ${stub.vmid}`;
  if (!isFixed && !isLast) return pve.ctx.warn(`${left}. To remove it, ${removalByHand(stub)}.`);
  throw new IchorError(left, {
    hint: `Run again with root's password or proxmox_ssh, or first ${removalByHand(stub)}.`,
  });
}

/** Runs `make` with the given id, or else a free one, and another if someone takes that first. */
export async function withId(
  pve: ProxmoxWriter,
  sought: Sought & { node: string },
  make: (vmid: number) => Promise<void>,
): Promise<number> {
  const { name, vmid: given } = sought;
  for (let tries = 1; ; tries += 1) {
    const vmid = given ?? (await allocateId(pve, name, sought.kind));
    try {
      await make(vmid);
      (await runState(pve)).made.add(vmid);
      return vmid;
    } catch (error) {
      if (lostItsWorker(error)) {
        await getPastStub(pve, { vmid, node: sought.node }, { name, isFixed: Boolean(given), isLast: tries === 5 });
        continue;
      }
      if (given || tries === 5 || !failedWith(error, /already exists on node|config file already exists/)) throw error;
      (await runState(pve)).claims.delete(vmid);
      if (await findVm(pve, sought)) throw new IchorError(`${name} was made meanwhile`, { hint: 'Run again.' });
    }
  }
}

/** Makes a VM with this configuration, in one call that either makes all of it or leaves nothing. */
export async function postVm(
  pve: ProxmoxWriter,
  node: string,
  vmid: number,
  config: Config,
  pool?: string,
): Promise<void> {
  refuseExposedPassword(pve, config);
  const drives = Object.entries(config).filter(([, value]) => !value.includes('media=cdrom'));
  const options = { what: `creating VM ${vmid} (${config.name})`, timeoutMs: LONG_WORK_MS };
  const storages = storagesOf({ config: Object.fromEntries(drives) });
  const post = (): Promise<void> =>
    pve.runTask('POST', apiPath`/nodes/${node}/qemu`, { ...config, vmid, pool }, options);
  // Copies take minutes, and so seldom end at the wrong moment.
  if (drives.some(([, value]) => value.includes('import-from='))) return copying(pve, node, storages, post);
  const waves = (await runState(pve)).wavesOn(node);
  return allocating(pve, node, storages, () => waves.join(post));
}

const unfinished = ({ params, owner }: Blueprint, vmid: number): string =>
  describedAs(
    params.description?.trimEnd() ?? '',
    printStamp({ cluster: owner.name, kind: 'vm', vmid, stage: 'unfinished' }),
  );

async function build(pve: ProxmoxWriter, blueprint: Blueprint, vmid: number, tagsAtOnce: boolean): Promise<void> {
  const { params, owner, node } = blueprint;
  const config = creationConfig(params, owner);
  const smbios1 = printProperties({ ...parseProperties(config.smbios1 ?? ''), uuid: signedUuid(owner, vmid) });
  const notes = params.description?.trimEnd();
  const mark: Config = tagsAtOnce
    ? { smbios1, tags: markedTags(params.tags ?? [], owner), ...(notes && { description: notes }) }
    : { description: unfinished(blueprint, vmid) };
  await postVm(pve, node, vmid, { ...config, name: params.name, ...mark }, params.pool ?? undefined);
}

/** One format holds for all the disks of a clone. Where they are to differ, each is converted afterwards. */
function formatOfClone({ disks }: VmParams, { config }: Vm): string | undefined {
  const slots = slotsOf(config, DRIVE_SLOT).filter((slot) => parseDrive(config[slot] ?? '').media !== 'cdrom');
  const [format, ...others] = new Set(slots.map((slot) => disks[slot]?.format));
  return others.length === 0 ? format : undefined;
}

/** Of all that could mark a clone, only its description can be given in the call that makes it. */
async function clone(pve: ProxmoxWriter, blueprint: Blueprint, source: Vm, newid: number): Promise<void> {
  const { params, node } = blueprint;
  const { storage, direct } = await routeOf(pve, params, source, node);
  const call = {
    newid,
    name: params.name,
    description: unfinished(blueprint, newid),
    pool: params.pool ?? undefined,
    full: params.full_clone,
    storage,
    format: params.full_clone ? formatOfClone(params, source) : undefined,
    target: direct && node !== source.node ? node : undefined,
  };
  const options = { what: `cloning ${labelOf(source)} to ${params.name}`, timeoutMs: LONG_WORK_MS, followLog: true };
  const copy = (): Promise<void> =>
    copying(pve, source.node, storage ? [storage] : storagesOf(source, false), () =>
      pve.runTask('POST', vmPath(source, '/clone'), call, options),
    );
  // A running source can be copied by only one clone at a time.
  await (source.running ? (await runState(pve)).inTurn(`source ${source.vmid}`, 1, copy) : copy());
}

/** Gives an unfinished VM its node, its settings and its lasting mark. */
export async function finishVm(pve: ProxmoxWriter, { params, owner, node }: Blueprint, made: Vm): Promise<void> {
  let vm = made;
  if (vm.node !== node && !vm.running) {
    vm = await migrate(pve, vm, node);
  }
  const update = new Update(pve, { params, owner, vm, fresh: true });
  await update.edit((edit) => edit.live || !vm.running);
  await update.finish();
  if (params.state === 'running') await update.start();
}

export async function createVm(pve: ProxmoxWriter, blueprint: Blueprint): Promise<void> {
  const { params, owner, source } = blueprint;
  // Proxmox checks the right to set tags before the VM joins the pool from which that right may come.
  const viaPool =
    params.pool && (await missingPrivileges(pve, aclPath(params.vmid ?? undefined), ['VM.Config.Options']));
  const whole = !source && !viaPool?.length;
  const vmid = await withId(pve, { ...params, owner, kind: 'vm', node: source?.node ?? blueprint.node }, (id) =>
    source ? clone(pve, blueprint, source, id) : build(pve, blueprint, id, whole),
  );
  if (params.placement?.record) await writeRecord(pve, vmid, { name: params.name, ...params.placement.record });

  if (whole && !Object.values(params.disks).some((disk) => disk?.import_from)) {
    if (params.state === 'running') await start(pve, { vmid, node: blueprint.node, config: { name: params.name } });
    return;
  }

  const node = source && !(await routeOf(pve, params, source, blueprint.node)).direct ? source.node : blueprint.node;
  const vm = { vmid, node, pool: params.pool ?? undefined, running: false, ...(await readConfig(pve, { node, vmid })) };
  if (!whole) return finishVm(pve, blueprint, vm);
  const update = new Update(pve, { params, owner, vm, fresh: true });
  // An imported disk has the size of its image.
  await update.edit(({ step }) => step.kind === 'grow');
  if (params.state === 'running') await update.start();
}
