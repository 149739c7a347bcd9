import { GIB, OFFERINGS } from './catalogue.ts';
import { deployVirtualMachine, requestedGroups, sizeOf, userDataOf } from './deploy.ts';
import { requestedKeys } from './keypairs.ts';
import { expunge, shownInstance, start, stop, update } from './machine.ts';
import { ApiError, badParameter, type Request } from './request.ts';
import { type Commands, type Instance, Job, type World } from './world.ts';

const isVisible = ({ settings }: World, { state }: Instance): boolean =>
  state !== 'Destroyed' || settings.seesDestroyed;

function requireState({ id, state }: Instance, states: readonly Instance['state'][], action: string): void {
  if (!states.includes(state)) throw badParameter(`Vm ${id} is ${state}, and must be ${states[0]} to ${action}`);
}

function jobOn(work: (world: World, request: Request, instance: Instance) => object): Commands[string] {
  return (world, request) => {
    const instance = request.entity('id', world.instances.values());
    return new Job(() => work(world, request, instance));
  };
}

function shownVolume({ id, volume }: Instance): { id: string } {
  return Object.assign({ name: 'ROOT', type: 'ROOT', virtualmachineid: id }, volume);
}

export const instanceCommands: Commands = {
  deployVirtualMachine,

  listVirtualMachines(world, request) {
    const part = (request.text('name') ?? request.text('keyword') ?? '').toLowerCase();
    const matches = world
      .owned(world.instances, request)
      .filter((instance) => isVisible(world, instance) && instance.name.toLowerCase().includes(part))
      .map((instance) => shownInstance(world, instance));
    return world.page(request, 'virtualmachine', matches);
  },

  getVirtualMachineUserData(world, request) {
    const { id, userData } = request.entity('virtualmachineid', world.instances.values());
    return { virtualmachineuserdata: { virtualmachineid: id, userdata: userData } };
  },

  updateVirtualMachine(world, request) {
    const instance = request.entity('id', world.instances.values());
    if (instance.state === 'Error') throw badParameter(`Vm with id ${instance.id} is not in the right state`);
    const groupIds = requestedGroups(world, request, instance.account);
    if (groupIds) requireState(instance, ['Stopped'], 'update security groups');
    return update(world, instance, {
      displayName: request.text('displayname') ?? instance.displayName,
      userData: userDataOf(request) ?? instance.userData,
      groupIds: groupIds ?? instance.groupIds,
    });
  },

  startVirtualMachine: jobOn((world, _request, instance) => {
    requireState(instance, ['Stopped'], 'start');
    return start(world, instance, 'Stopped');
  }),

  stopVirtualMachine: jobOn((world, request, instance) => {
    requireState(instance, ['Running', 'Stopped'], 'stop');
    return stop(world, instance, request.flag('forced'));
  }),

  scaleVirtualMachine: jobOn((world, request, instance) => {
    const offering = request.entity('serviceofferingid', OFFERINGS);
    requireState(instance, ['Stopped'], 'scale while dynamic scaling is disabled');
    if (offering.id === instance.offeringId && !offering.iscustomized) {
      throw badParameter('Not upgrading the vm, since it already has the requested service offering');
    }
    const size = offering.rootdisksize * GIB || instance.volume.size;
    if (size < instance.volume.size) throw badParameter('The root volume would shrink: set shrinkok to true');
    const volume = { ...instance.volume, size };
    return update(world, instance, { offeringId: offering.id, size: sizeOf(request, offering), volume });
  }),

  resetSSHKeyForVirtualMachine: jobOn((world, request, instance) => {
    requireState(instance, ['Stopped'], 'reset its SSH key');
    if (world.accountOf(request) !== instance.account) throw badParameter('The key pair is of another account');
    return update(world, instance, { keys: requestedKeys(world, request, instance.account) });
  }),

  destroyVirtualMachine: jobOn(async (world, request, instance) => {
    if (request.flag('expunge') && !world.settings.mayExpunge) {
      throw new ApiError(531, 'Parameter expunge can be passed by Admin only, or with allow.user.expunge.recover.vm');
    }
    requireState(instance, ['Running', 'Stopped', 'Error'], 'be destroyed');
    if (instance.state === 'Running') await stop(world, instance, false);
    const reply = update(world, instance, { state: 'Destroyed' });
    if (request.flag('expunge')) expunge(world, instance);
    return reply;
  }),

  expungeVirtualMachine: jobOn((world, _request, instance) => {
    if (!world.settings.mayExpunge) throw new ApiError(531, 'Expunging a vm can only be done by an Admin');
    requireState(instance, ['Destroyed', 'Error'], 'be expunged');
    expunge(world, instance);
    return { success: true };
  }),

  listVolumes(world, request) {
    const owners = world
      .owned(world.instances, request)
      .filter(
        (instance) => isVisible(world, instance) && instance.id === (request.text('virtualmachineid') ?? instance.id),
      );
    return world.page(request, 'volume', owners.map(shownVolume));
  },

  resizeVolume(world, request) {
    const volumes = world.instances.values().map((instance) => ({ id: instance.volume.id, instance }));
    const { id, instance } = request.entity('id', volumes);
    return new Job(() => {
      const size = (request.integer('size') ?? 0) * GIB;
      if (OFFERINGS.some((offering) => offering.id === instance.offeringId && offering.rootdisksize > 0)) {
        throw badParameter('Failed to resize Root volume: its service offering has a root disk size');
      }
      if (size < instance.volume.size && !request.flag('shrinkok')) {
        throw badParameter('Going from the existing size to this one would shrink the volume: set shrinkok to true');
      }
      update(world, instance, { volume: { id, size } });
      return { volume: shownVolume(instance) };
    });
  },
};
