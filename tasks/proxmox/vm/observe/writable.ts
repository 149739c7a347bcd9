// What Proxmox refuses only when it is written, by which time a run has made other changes.

import * as z from 'zod';
import { cpuModels, looseText, type ProxmoxReader, requireTagAccess } from '../../../../lib/clients/proxmox/index.ts';
import { didYouMean } from '../../../../lib/common/suggest.ts';
import { IchorError } from '../../../../lib/sdk/index.ts';
import { type Config, labelOf, memoryOf, parseDrive, tagsOf, type Vm } from '../model.ts';
import type { Step, Values } from '../plan/edit.ts';
import { parseProperties, patched } from '../properties.ts';
import { listSnapshots, vmPath } from './read.ts';
import type { Prospect } from './startable.ts';

function checkBalloon(name: string, config: Config): void {
  if (Number(config.balloon ?? 0) <= memoryOf(config)) return;
  throw new IchorError(
    `${name} would have ${memoryOf(config)} MiB of memory, less than its balloon of ${config.balloon}`,
    {
      hint: 'Raise memory, or lower balloon in its options.',
    },
  );
}

async function checkCpu(pve: ProxmoxReader, { node, config }: Prospect): Promise<void> {
  const { cputype } = parseProperties(config.cpu ?? '', 'cputype');
  // The list leaves out other architectures, and the custom models that the identity may not see.
  if (cputype === undefined || cputype.startsWith('custom-') || config.arch !== undefined) return;
  const known = await cpuModels(pve, node);
  if (known.length === 0 || known.includes(cputype)) return;
  throw new IchorError(`node ${node} knows no CPU type ${cputype}`, {
    hint: didYouMean(cputype, known) ?? 'Use host, x86-64-v2-AES or another that Hardware > Processors offers.',
  });
}

/** `before.config` is what the values are written over, with all that is pending. */
export async function checkWritable(pve: ProxmoxReader, before: Prospect, values: Values): Promise<void> {
  const config = patched(before.config, values);
  if (values.memory || values.balloon) checkBalloon(before.name, config);
  if (values.cpu) await checkCpu(pve, { ...before, config });
  if (values.tags === undefined) return;
  const [from, to] = [tagsOf(before.config), tagsOf(config)];
  const changed = [...from, ...to].filter((tag) => from.includes(tag) !== to.includes(tag));
  await requireTagAccess(pve, changed);
}

const snapshotConfig = z.record(z.string(), looseText.catch(''));

async function snapshotHolding(pve: ProxmoxReader, vm: Vm, volume: string): Promise<string | undefined> {
  for (const { name } of await listSnapshots(pve, vm)) {
    const snapshot = await pve.get(vmPath(vm, '/config'), snapshotConfig, { snapshot: name });
    if (Object.values(snapshot).some((value) => parseDrive(value).file === volume)) return name;
  }
  return undefined;
}

export async function checkVolumeSteps(pve: ProxmoxReader, vm: Vm, steps: readonly Step[]): Promise<void> {
  for (const { kind, key } of steps) {
    const { file = '' } = parseDrive(vm.config[key] ?? '');
    const snapshot = kind === 'move' && (await snapshotHolding(pve, vm, file));
    if (snapshot) {
      throw new IchorError(`${key} of ${labelOf(vm)} is in the snapshot ${snapshot}, and so cannot move`, {
        hint: "Delete the VM's snapshots first.",
      });
    }
    const isMoved = steps.some((step) => step.kind === 'move' && step.key === key);
    if (kind === 'grow' && file.endsWith('.vmdk') && !isMoved) {
      throw new IchorError(`${key} of ${labelOf(vm)} is a vmdk, which Proxmox cannot grow`, {
        hint: 'Move it to another storage first, with format: qcow2 or raw.',
      });
    }
  }
}
