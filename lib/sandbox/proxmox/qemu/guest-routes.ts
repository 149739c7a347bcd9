import { fail } from '../api/errors.ts';
import { oneOf, required } from '../api/fields.ts';
import { type Gate, type Request, route } from '../api/route.ts';
import { vmLock } from '../locks.ts';
import { instanceIdOf, networkDataOf, regenerate, userDataOf } from './cloud-init.ts';
import { hasAgent, onVm, requireUnlocked, requireVm, shown, type VmAddress } from './config.ts';
import { guestId, tellGuest } from './hardware.ts';
import { isCloudInitKey } from './keys.ts';

const mayAskAgent: Gate = (request) =>
  (request.world.major === 8 ? onVm('VM.Monitor') : onVm('VM.GuestAgent.Audit', 'VM.GuestAgent.Unrestricted'))(request);

async function interfacesOf({ world, params }: Request<VmAddress>): Promise<unknown[]> {
  const vm = requireVm(world, params);
  if (vm.config.agent === undefined && vm.pending.agent === undefined) fail('No QEMU guest agent configured');
  if (!vm.running) fail(`VM ${vm.vmid} is not running`);
  const answer = hasAgent(vm.config) ? world.guests.agentInterfaces(guestId(vm)) : undefined;
  if (!answer) await world.timing.wait('agentPing');
  return answer ?? fail('QEMU guest agent is not running');
}

/** The two ways in which a VM and its guest talk: the agent, and the cloud-init drive. */
export const guestRoutes = [
  route(
    'GET /nodes/{node}/qemu/{vmid}/agent/network-get-interfaces',
    { allow: mayAskAgent, daemon: true },
    async (request) => ({ result: await interfacesOf(request) }),
  ),

  route('POST /nodes/{node}/qemu/{vmid}/agent/ping', { allow: mayAskAgent, harmless: true }, async (request) => {
    await interfacesOf(request);
    return { result: {} };
  }),

  route('GET /nodes/{node}/qemu/{vmid}/cloudinit', { allow: onVm('VM.Audit') }, ({ world, params }) => {
    const { config, generated = config } = requireVm(world, params);
    // Proxmox VE 9.2 leaves ipconfigN out of this list, so a changed address cannot be seen here.
    const listed = (key: string): boolean => isCloudInitKey(key) && !(world.major === 9 && key.startsWith('ipconfig'));
    return Object.keys({ ...generated, ...config })
      .filter((key) => listed(key) && key !== 'ciupgrade')
      .map((key) => ({
        key,
        value: shown(key, generated[key]),
        pending: config[key] === generated[key] ? undefined : shown(key, config[key]),
        delete: config[key] === undefined ? 1 : undefined,
      }));
  }),

  route('PUT /nodes/{node}/qemu/{vmid}/cloudinit', { allow: onVm('VM.Config.Cloudinit') }, ({ world, params }) =>
    world.locks.holding(vmLock(params.vmid), () => {
      const vm = requireVm(world, params);
      requireUnlocked(vm);
      if (vm.running) regenerate(vm);
      world.save(vm);
      tellGuest(world, vm);
    }),
  ),

  route(
    'GET /nodes/{node}/qemu/{vmid}/cloudinit/dump',
    { allow: onVm('VM.Audit'), params: { type: required(oneOf('user network meta')) } },
    ({ world, params }) => {
      const { config } = requireVm(world, params);
      if (params.type === 'meta') return `instance-id: ${instanceIdOf(config)}\n`;
      return params.type === 'user' ? userDataOf(config) : networkDataOf(config);
    },
  ),
];
