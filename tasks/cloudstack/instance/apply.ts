import * as z from 'zod';
import {
  type CloudStackWriter,
  cloudstackWriter,
  type Instance,
  type Params as Request,
} from '../../../lib/clients/cloudstack/index.ts';
import type { Work, WriteContext } from '../../../lib/sdk/index.ts';
import { addMark, provisionalName } from '../ownership.ts';
import { isRunning, type Observed } from './observe.ts';
import { encoded, type Params } from './params.ts';
import type { Target } from './resolve.ts';

const deployed = z.object({ virtualmachine: z.object({ id: z.string() }) });

const userDataOf = ({ user_data }: Params): string | undefined =>
  typeof user_data === 'string' ? encoded(user_data) : undefined;
const keypairOf = ({ keypair }: Params): string | undefined => (typeof keypair === 'string' ? keypair : undefined);
const idsOf = (items?: readonly { id?: string }[]): string[] | undefined => items?.flatMap(({ id }) => id ?? []);

function customSize({ cores, memory, cpu_speed }: Params, { offering }: Target): Record<string, number>[] | undefined {
  if (!offering?.iscustomized || !cores || !memory) return undefined;
  return [{ cpuNumber: cores, memory, ...(cpu_speed && !offering.cpuspeed && { cpuSpeed: cpu_speed }) }];
}

async function finish(
  cloud: CloudStackWriter,
  instance: Pick<Instance, 'id' | 'name' | 'tags'>,
  mark: string,
): Promise<void> {
  await addMark(cloud, 'UserVm', instance, mark);
  await cloud.write('updateVirtualMachine', { id: instance.id, displayname: instance.name });
}

/** It is deployed stopped: a start that fails then leaves an instance that can be started again, not one in Error. */
async function create(cloud: CloudStackWriter, params: Params, target: Target, mark: string): Promise<void> {
  const { name } = params;
  const request = {
    name,
    displayname: provisionalName(name, mark),
    zoneid: target.zone.id,
    serviceofferingid: target.offering?.id,
    details: customSize(params, target),
    templateid: target.template?.id,
    networkids: idsOf(target.networks),
    securitygroupids: idsOf(target.groups),
    keypair: keypairOf(params),
    rootdisksize: target.offering?.rootdisksize ? undefined : params.root_disk_size,
    userdata: userDataOf(params),
    startvm: false,
  };
  const { id } = (await cloud.create('deployVirtualMachine', request, deployed)).virtualmachine;
  await finish(cloud, { id, name, tags: [] }, mark);
  if (params.state === 'running') await cloud.write('startVirtualMachine', { id });
}

/** A command for a stopped instance, with the fields that call for it. */
interface ColdCommand {
  fields: string[];
  command: string;
  request: Request;
}

function coldCommands(params: Params, { id }: Instance, target: Target): ColdCommand[] {
  const { offering, groups, volume } = target;
  // An offering with a root disk of its own grows the disk itself.
  const resizes = offering?.rootdisksize ? [] : ['root_disk_size'];
  return [
    {
      fields: ['offering', 'cores', 'memory', 'cpu_speed'],
      command: 'scaleVirtualMachine',
      request: { id, serviceofferingid: offering?.id, details: customSize(params, target) },
    },
    { fields: ['security_groups'], command: 'updateVirtualMachine', request: { id, securitygroupids: idsOf(groups) } },
    { fields: ['keypair'], command: 'resetSSHKeyForVirtualMachine', request: { id, keypair: keypairOf(params) } },
    { fields: resizes, command: 'resizeVolume', request: { id: volume?.id, size: params.root_disk_size } },
  ];
}

export async function applyInstance(params: Params, work: Work<Observed>, ctx: WriteContext): Promise<void> {
  const { mark, instance, target } = work.actual;
  if (!target) throw new Error('an instance was applied without being resolved');
  const cloud = await cloudstackWriter(ctx);
  if (!instance) return create(cloud, params, target, mark);

  const { id } = instance;
  const has = (name: string): boolean => work.changes.some(({ field }) => field === name);
  if (has('owner')) await addMark(cloud, 'UserVm', instance, mark);
  if (has('setup')) await finish(cloud, instance, mark);
  if (has('user_data')) await cloud.write('updateVirtualMachine', { id, userdata: userDataOf(params) });

  const cold = coldCommands(params, instance, target).filter(({ fields }) => fields.some(has));
  if (cold.length === 0 && !has('state')) return;
  const wasRunning = isRunning(instance);
  const shallRun = has('state') ? params.state === 'running' : wasRunning;
  const start = (): Promise<void> => cloud.write('startVirtualMachine', { id });
  if (wasRunning) await cloud.write('stopVirtualMachine', { id });
  try {
    for (const { command, request } of cold) await cloud.write(command, request);
  } catch (error) {
    // A refused change must not leave the machine down.
    if (wasRunning && shallRun) await start().catch(() => ctx.warn(`${params.name} was left stopped.`));
    throw error;
  }
  if (shallRun) await start();
}

export async function removeInstance(_params: Params, work: Work<Observed>, ctx: WriteContext): Promise<void> {
  const { instance, expunge } = work.actual;
  if (!instance) return;
  const cloud = await cloudstackWriter(ctx);
  if (instance.state === 'Destroyed') return cloud.write('expungeVirtualMachine', { id: instance.id });
  await cloud.write('destroyVirtualMachine', { id: instance.id, expunge: expunge || undefined });
}
