// How the tasks around a VM say which one they mean.

import type { ProxmoxReader, ProxmoxWriter } from '../../../lib/clients/proxmox/index.ts';
import { didYouMean } from '../../../lib/common/suggest.ts';
import { IchorError, NotYet } from '../../../lib/sdk/index.ts';
import { mayBeMissing } from '../../shared/may-be-missing.ts';
import type { Listed } from '../vm/observe/list.ts';
import { listVms } from '../vm/observe/list.ts';
import { otherMark } from '../vm/ownership.ts';
import { vmName } from '../vm/params/vm.ts';

export const vmNameParam = vmName.describe("The VM's name. Default: the host's.");

/** Undefined if it is not there and need not be: a dry run would have made it, or the task is for a removal. */
export async function findNamed(pve: ProxmoxReader, name: string): Promise<Listed | undefined> {
  const { ctx } = pve;
  const owner = await ctx.cluster();
  const all = await listVms(pve);
  const named = all.filter((vm) => vm.name === name && !vm.template);
  const ours = named.filter(({ tags }) => tags.includes(owner.mark));
  const [vm, other] = ours.length > 0 ? ours : named.filter(({ tags }) => !otherMark(tags, owner));
  if (vm && other)
    throw new IchorError(`VMs ${vm.vmid} and ${other.vmid} are both named ${name}`, { hint: 'Rename one.' });
  if (vm || ctx.removing || mayBeMissing(ctx, `vm ${name}`)) return vm;
  if (named.length > 0)
    throw new IchorError(`the VM ${name} belongs to another cluster`, { hint: 'Check cluster_name.' });
  if (ctx.planned.has(`vm ${name}`)) throw new NotYet(`the VM ${name} has not been made`);
  throw new IchorError(`there is no VM ${name} that ${pve.identity} can see`, {
    hint: `Make it first, with ensure-vm. ${
      didYouMean(
        name,
        all.flatMap((one) => one.name ?? []),
      ) ?? ''
    }`.trim(),
  });
}

/** For a write, by when the VM must be there. */
export async function requireNamed(pve: ProxmoxWriter, name: string): Promise<Listed> {
  const vm = await findNamed(pve, name);
  if (vm) return vm;
  throw new IchorError(`the VM ${name} is gone`, { hint: 'Run again.' });
}

/** A VM's name where that is known, and else its id. */
export async function namesOf(pve: ProxmoxReader, vmids: readonly number[]): Promise<string[]> {
  const all = await listVms(pve);
  return vmids.map((vmid) => all.find((vm) => vm.vmid === vmid)?.name ?? `VM ${vmid}`).sort();
}
