import type { ProxmoxWriter } from '../../../../lib/clients/proxmox/index.ts';
import type { Change, Work } from '../../../../lib/sdk/index.ts';
import { DRIVE_SLOT, parseDrive, slotsOf } from '../model.ts';
import type { Found } from '../observe/find.ts';
import { isIso } from '../observe/migratable.ts';
import type { Observed } from '../observe/observe.ts';
import { comparisonOf } from '../observe/observe.ts';
import { writeRecord } from '../record.ts';
import { clearStub } from '../stub.ts';
import { createVm, finishVm } from './create.ts';
import { changeMedia, relocate, whereItIs } from './migrate.ts';
import { undoEdits } from './undo.ts';
import { Update } from './update.ts';

const movesIn = (changes: readonly Change[]): boolean => changes.some(({ field }) => field === 'node');

async function change(pve: ProxmoxWriter, { actual, changes }: Work<Observed>, found: Found): Promise<void> {
  const { wanted, owner, move, record } = actual;
  let { vm } = found;
  if (found.standing === 'unmarked') await new Update(pve, comparisonOf(wanted, owner, found)).adopt('vm');
  // Its way back is noted before it leaves, and forgotten only when it is back.
  const isLeaving = record?.to.home !== undefined;
  if (record && isLeaving) await writeRecord(pve, vm.vmid, record.to);
  if (move && movesIn(changes)) vm = await relocate(pve, vm, move.to, move.cold ? wanted : undefined);
  if (record && !isLeaving && (!move || movesIn(changes))) await writeRecord(pve, vm.vmid, record.to);
  const update = new Update(pve, comparisonOf(wanted, owner, { ...found, vm }));
  await update.refresh();
  // A CD drive that the move has left empty is filled as declared.
  if (movesIn(changes)) await update.edit(({ field }) => field.endsWith('.iso'));
  await update.apply(changes.filter(({ field }) => field !== 'node'));
  if (found.standing === 'unfinished') await update.finish();
}

export async function applyVm(pve: ProxmoxWriter, work: Work<Observed>): Promise<void> {
  const { wanted: params, owner, found, node, source, stub, record } = work.actual;
  const blueprint = { params, owner, node: node ?? '', source };
  if (stub) await clearStub(pve.ctx, stub);
  if (!found) return createVm(pve, blueprint);
  if (found.standing !== 'unfinished' || found.vm.running) return change(pve, work, found);
  if (record) await writeRecord(pve, found.vm.vmid, record.to);
  return finishVm(pve, blueprint, found.vm);
}

export async function undoVm(pve: ProxmoxWriter, { actual, changes }: Work<Observed>): Promise<void> {
  const { wanted, found, edits = [], move, record } = actual;
  if (!found) return;
  const before = found.vm;
  if (move && movesIn(changes)) {
    const vm = await whereItIs(pve, before);
    const isos = slotsOf(before.config, DRIVE_SLOT).filter((slot) => isIso(parseDrive(before.config[slot] ?? '')));
    // A guest that is cut off may not hear the button either.
    const back =
      vm.node === before.node
        ? vm
        : await relocate(pve, vm, before.node, move.cold ? { ...wanted, force_stop: true } : undefined);
    const changed = isos.filter((slot) => back.config[slot] !== before.config[slot]);
    await changeMedia(
      pve,
      back,
      Object.fromEntries(changed.map((slot) => [slot, parseDrive(before.config[slot] ?? '').file ?? 'none'])),
    );
    if (record) await writeRecord(pve, before.vmid, record.from);
  }
  await undoEdits(
    pve,
    wanted,
    before,
    edits.filter((edit) => changes.some(({ field }) => field === edit.field)),
  );
}
