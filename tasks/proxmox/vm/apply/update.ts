import { ProxmoxError, type ProxmoxWriter } from '../../../../lib/clients/proxmox/index.ts';
import { type Change, IchorError, NotYet } from '../../../../lib/sdk/index.ts';
import { bootOrderOf, DRIVE_SLOT, labelOf, NIC_SLOT, uuidOf, type Vm } from '../model.ts';
import { failedWith, isRunning, reread } from '../observe/read.ts';
import { adoptionValues, notesOf, signedUuid } from '../ownership.ts';
import { compare } from '../plan/compare.ts';
import { type Comparison, type Edit, type Step, valuesOf } from '../plan/edit.ts';
import { CLOUD_INIT_KEY } from '../plan/settings.ts';
import { parseProperties, printProperties } from '../properties.ts';
import { allocating } from '../run-state.ts';
import { shutDown, start } from './power.ts';
import { changePool, growDisk, moveDisk, remeasureDisk, revertPending, writeConfig } from './write.ts';

type Choice = (edit: Edit) => boolean;

const MAX_CLASHES = 3;

const isDevice = (key: string): boolean => DRIVE_SLOT.test(key) || NIC_SLOT.test(key);
const writes = ({ kind }: Step): boolean => kind === 'set' || kind === 'patch';
/** Protection is turned on last, since it forbids detaching. */
const goesLast = (step: Step): boolean =>
  step.key === 'boot' || (step.kind === 'set' && step.key === 'protection' && step.value === '1');
const nextBoot = ({ config, pending }: Vm): string | undefined => pending.boot ?? config.boot;

/** Changes one VM. Each write is worked out from a fresh read and carries its digest, so none is made blindly. */
export class Update {
  #vm: Vm;
  #isStale = false;

  constructor(
    private readonly pve: ProxmoxWriter,
    private readonly comparison: Comparison,
  ) {
    this.#vm = comparison.vm;
  }

  /** Reads the VM again, for when time has passed since it was observed. */
  async refresh(): Promise<void> {
    this.#vm = { ...this.#vm, running: await isRunning(this.pve, this.#vm) };
    this.#isStale = true;
  }

  async #current(): Promise<Vm> {
    if (!this.#isStale) return this.#vm;
    const vm = await reread(this.pve, this.#vm);
    if (uuidOf(vm.config) !== uuidOf(this.#vm.config) && vm.config.name !== this.#vm.config.name) {
      throw new IchorError(`${labelOf(this.#vm)} was replaced by another VM while ichor worked on it`);
    }
    this.#isStale = false;
    this.#vm = vm;
    return vm;
  }

  /** Makes the write that `next` gives for the VM as it is, if any. After a clash or a lost reply, asks it again. */
  async #write(next: (vm: Vm) => Promise<void> | undefined): Promise<void> {
    let clashes = 0;
    const attempt = async (): Promise<void> => {
      const work = next(await this.#current());
      if (!work) return;
      this.#isStale = true;
      await work.catch((error: unknown) => {
        const lost = error instanceof ProxmoxError && error.uncertain;
        const clashed = lost || failedWith(error, /checksum mismatch|detected modified configuration|VM is locked/);
        clashes += 1;
        throw clashed && clashes < MAX_CLASHES ? new NotYet('its configuration changed meanwhile') : error;
      });
    };
    await this.pve.ctx.waitFor(labelOf(this.#vm), attempt, { timeoutMs: Number.POSITIVE_INFINITY });
  }

  #steps(vm: Vm, chosen: Choice): Step[] {
    return compare({ ...this.comparison, vm })
      .filter(chosen)
      .map(({ step }) => step);
  }

  #writeKeys(chosen: Choice, among: (step: Step, vm: Vm) => boolean): Promise<void> {
    return this.#write((vm) => {
      const steps = this.#steps(vm, chosen).filter((step) => writes(step) && among(step, vm));
      if (steps.length === 0) return undefined;
      const storages = steps.map((step) => (step.kind === 'set' ? step.allocates : undefined));
      return allocating(this.pve, vm.node, storages, () => writeConfig(this.pve, vm, valuesOf(steps)));
    });
  }

  #revert(keysOf: (vm: Vm) => string[]): Promise<void> {
    return this.#write((vm) => (keysOf(vm).length > 0 ? revertPending(this.pve, vm, keysOf(vm)) : undefined));
  }

  /** Proxmox adds a CD drive to the boot order whenever it is written, even if only to change its ISO. */
  async #writeDrives(chosen: Choice): Promise<void> {
    const before = await this.#current();
    await this.#writeKeys(chosen, ({ key }) => DRIVE_SLOT.test(key));
    const order = bootOrderOf(nextBoot(before)) ?? [];
    await this.#write((vm) => {
      const now = bootOrderOf(nextBoot(vm)) ?? [];
      const wanted = this.comparison.params.boot;
      const isWelcome = (slot: string): boolean => !(slot in before.config) && (wanted?.includes(slot) ?? true);
      const kept = now.filter((slot) => order.includes(slot) || isWelcome(slot));
      return kept.length === now.length ? undefined : writeConfig(this.pve, vm, { boot: `order=${kept.join(';')}` });
    });
  }

  async #moveAndGrow(chosen: Choice): Promise<void> {
    const { pve } = this;
    for (const { kind, key } of this.#steps(await this.#current(), chosen)) {
      if (kind !== 'move' && kind !== 'grow') continue;
      const stepFor = (vm: Vm): Step | undefined =>
        this.#steps(vm, chosen).find((one) => one.kind === kind && one.key === key);
      await this.#write((vm) => {
        const step = stepFor(vm);
        if (step?.kind === 'move') return moveDisk(pve, vm, step);
        return step?.kind === 'grow' ? growDisk(pve, vm, step) : undefined;
      });
      if (kind === 'grow') await this.#write((vm) => stepFor(vm) && remeasureDisk(pve, vm, key));
    }
  }

  /** Makes the chosen edits, apart from power. */
  async edit(chosen: Choice): Promise<void> {
    await this.#revert((vm) => this.#steps(vm, chosen).flatMap(({ kind, key }) => (kind === 'revert' ? [key] : [])));
    await this.#writeKeys(chosen, (step) => !DRIVE_SLOT.test(step.key) && !goesLast(step));
    await this.#writeDrives(chosen);
    await this.#moveAndGrow(chosen);
    await this.#writeKeys(chosen, goesLast);
    if (this.#steps(await this.#current(), chosen).some(({ kind }) => kind === 'pool')) {
      const pool = this.comparison.params.pool ?? undefined;
      await changePool(this.pve, this.#vm, pool);
      this.#vm = { ...this.#vm, pool };
    }
  }

  adopt(kind: Parameters<typeof adoptionValues>[2]): Promise<void> {
    return this.#write((vm) => writeConfig(this.pve, vm, adoptionValues(vm, this.comparison.owner, kind)));
  }

  /** Swaps the stamp of an unfinished VM for the lasting mark. */
  finish(): Promise<void> {
    const { owner } = this.comparison;
    return this.#write((vm) => {
      // Someone has started it, and its guest must keep the UUID that it has seen.
      if (vm.running) return writeConfig(this.pve, vm, adoptionValues(vm, owner, 'vm'));
      const smbios1 = printProperties({
        ...parseProperties(vm.config.smbios1 ?? ''),
        uuid: signedUuid(owner, vm.vmid),
      });
      return writeConfig(this.pve, vm, { smbios1, description: notesOf(vm.config) || null });
    });
  }

  async start(): Promise<void> {
    if (!this.#vm.running) await start(this.pve, this.#vm);
    this.#vm = { ...this.#vm, running: true };
    this.#isStale = true;
  }

  async #whileDown(chosen: Choice, staysDown: boolean): Promise<void> {
    // Settings go in first, so that one that Proxmox refuses costs no downtime. They stay pending.
    // Cloud-init's would not, and a run that died here would leave no sign that a restart is owed.
    await this.#writeKeys(chosen, (step, vm) => {
      const isPending = step.kind === 'set' && vm.pending[step.key] === step.value;
      return !isPending && !isDevice(step.key) && !goesLast(step) && !CLOUD_INIT_KEY.test(step.key);
    });
    // Stopping applies what is pending, which for a device that we are about to change may be a removal.
    await this.#revert((vm) => {
      const keys = new Set(this.#steps(vm, chosen).map(({ key }) => key));
      return Object.keys(vm.pending).filter((key) => {
        const removed = this.comparison.params.disks[key] === null || this.comparison.params.networks[key] === null;
        return isDevice(key) && keys.has(key) && key in vm.config && !removed;
      });
    });
    await shutDown(this.pve, this.#vm, this.comparison.params);
    this.#vm = { ...this.#vm, running: false };
    this.#isStale = true;
    try {
      await this.edit(chosen);
    } finally {
      if (!staysDown) await this.start();
    }
  }

  /** Makes these changes of the plan and no others, taking the VM down only for those that said so. */
  async apply(changes: readonly Change[]): Promise<void> {
    const among = (some: readonly Change[]): Choice => {
      const fields = new Set(some.map(({ field }) => field));
      const added = some.filter(({ action }) => action === 'create').map(({ field }) => field);
      // A device that was already pending appears when the VM stops, and may then need more.
      return ({ field, step }) => fields.has(field) || (step.kind !== 'revert' && added.includes(step.key));
    };
    const restarts = changes.filter(({ risk }) => risk === 'restart');
    const isSafe = among(changes.filter(({ risk }) => risk === 'safe'));
    await this.edit((edit) => isSafe(edit) && (edit.live || !this.#vm.running));
    const state = changes.find(({ field }) => field === 'state')?.to;
    if (restarts.length > 0 && this.#vm.running) await this.#whileDown(among(changes), state === 'stopped');
    else if (restarts.length > 0) await this.edit(among(changes));
    if (state === 'running') await this.start();
  }
}
