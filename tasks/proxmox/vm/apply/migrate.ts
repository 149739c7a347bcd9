import type { ProxmoxWriter } from '../../../../lib/clients/proxmox/index.ts';
import { entitledWriter, listGuests } from '../../../../lib/clients/proxmox/index.ts';
import { IchorError, NotYet } from '../../../../lib/sdk/index.ts';
import type { Vm } from '../model.ts';
import { labelOf, parseDrive, printDevice } from '../model.ts';
import { readVm } from '../observe/find.ts';
import { isIso, localDrives, toMigrate } from '../observe/migratable.ts';
import { isMigrating, LONG_WORK_MS, readConfig, vmPath } from '../observe/read.ts';
import { storagesOf } from '../observe/source.ts';
import { hasIso } from '../observe/whereabouts.ts';
import { patched } from '../properties.ts';
import { copying } from '../run-state.ts';
import { Editor } from './editor.ts';
import { type shutDown, start } from './power.ts';
import { writeConfig } from './write.ts';

/** The HA manager goes round every ten seconds, and each of its two parts may just have been. */
const HA_PICKUP_MS = 120_000;

/** For a VM under HA the task only files a request, and nobody is told if the move then fails. */
async function awaitArrival(pve: ProxmoxWriter, vm: Vm, target: string): Promise<void> {
  const askedAt = performance.now();
  let hasBegun = false;
  const hint = `See the task history of node ${vm.node}, and "ha-manager status".`;
  const look = async (): Promise<void> => {
    const { node, lock, hastate } = (await listGuests(pve)).find(({ vmid }) => vmid === vm.vmid) ?? {};
    const isUnderWay = lock === 'migrate' || hastate === 'migrate';
    if (node === target && !isUnderWay) return;
    hasBegun ||= isUnderWay;
    if (isUnderWay || (!hasBegun && performance.now() - askedAt < HA_PICKUP_MS)) throw new NotYet(`it is on ${node}`);
    throw new IchorError(`${labelOf(vm)} did not get to ${target}, and is on ${node}`, { hint });
  };
  await pve.ctx.waitFor(`${labelOf(vm)} to arrive on ${target}`, look, { timeoutMs: LONG_WORK_MS, hint });
}

/** Moves the VM as it is, running or not, and gives it as it is there. */
export async function migrate(pve: ProxmoxWriter, vm: Vm, target: string): Promise<Vm> {
  const { vmid, running } = vm;
  const mover = await entitledWriter(pve.ctx, toMigrate(vmid));
  const call = { target, ...(running && { online: true, 'with-local-disks': true }) };
  const options = { what: `moving ${labelOf(vm)} to ${target}`, timeoutMs: LONG_WORK_MS, followLog: true };
  await copying(pve, target, storagesOf(vm, false), async () => {
    await mover.runTask('POST', vmPath(vm, '/migrate'), call, options);
    await awaitArrival(pve, vm, target);
  });
  return { ...vm, node: target, ...(await readConfig(pve, { node: target, vmid })) };
}

/** Changes the medium of CD drives. Proxmox adds each such drive to the boot order, which is then put back. */
export async function changeMedia(pve: ProxmoxWriter, vm: Vm, media: Record<string, string>): Promise<Vm> {
  if (Object.keys(media).length === 0) return vm;
  const editor = new Editor(pve, vm);
  const withMedium = ({ config }: Vm, slot: string): string =>
    printDevice(slot, patched(parseDrive(config[slot] ?? ''), { file: media[slot] ?? 'none', size: null }));
  await editor.write((now) => {
    const due = Object.keys(media).filter((slot) => parseDrive(now.config[slot] ?? '').file !== media[slot]);
    if (due.length === 0) return undefined;
    return writeConfig(pve, now, Object.fromEntries(due.map((slot) => [slot, withMedium(now, slot)])));
  });
  const nextBoot = ({ config, pending }: Vm): string | null => pending.boot ?? config.boot ?? null;
  await editor.write((now) =>
    nextBoot(now) === nextBoot(vm) ? undefined : writeConfig(pve, now, { boot: nextBoot(vm) }),
  );
  return editor.current();
}

/** Those of the ISOs that the VM's node has. */
async function onItsNode(
  pve: ProxmoxWriter,
  { node }: Vm,
  isos: [slot: string, volume: string][],
): Promise<Record<string, string>> {
  const there = await Promise.all(isos.map(([, volume]) => hasIso(pve, node, volume)));
  return Object.fromEntries(isos.filter((_, index) => there[index]));
}

/** Moves a VM with all that this takes: an ISO of its node is out meanwhile, and with `patience` the VM is down. */
export async function relocate(
  pve: ProxmoxWriter,
  seen: Vm,
  target: string,
  patience?: Parameters<typeof shutDown>[2],
): Promise<Vm> {
  const editor = new Editor(pve, seen);
  await editor.refresh();
  const restarts = patience !== undefined && editor.running;
  if (restarts) await editor.shutDown(patience);
  let vm = await editor.current();
  const isos = (await localDrives(pve, vm))
    .filter(([, drive]) => isIso(drive))
    .map(([slot, { file = '' }]): [string, string] => [slot, file]);
  try {
    vm = await changeMedia(pve, vm, Object.fromEntries(isos.map(([slot]) => [slot, 'none'])));
    vm = await migrate(pve, vm, target);
  } finally {
    // After a lost reply it may be on its way nonetheless.
    vm = await whereItIs(pve, vm);
    vm = await changeMedia(pve, vm, await onItsNode(pve, vm, isos));
    if (restarts) await start(pve, vm);
  }
  return { ...vm, running: vm.running || restarts };
}

/** The VM on whichever node it is, once it is no longer on its way. */
export function whereItIs(pve: ProxmoxWriter, vm: Vm): Promise<Vm> {
  const look = async (): Promise<Vm> => {
    const guest = (await listGuests(pve)).find(({ vmid }) => vmid === vm.vmid);
    if (!guest) throw new IchorError(`${labelOf(vm)} is gone`);
    if (await isMigrating(pve, guest)) throw new NotYet('it is being migrated');
    return readVm(pve, guest, labelOf(vm));
  };
  return pve.ctx.waitFor(labelOf(vm), look, { timeoutMs: LONG_WORK_MS });
}
