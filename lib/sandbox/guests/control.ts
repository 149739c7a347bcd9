import { createHash } from 'node:crypto';
import * as z from 'zod';
import { mediumSchema } from '../factory/medium.ts';
import type { Hardware } from '../types.ts';
import type { Network } from './network.ts';
import type { Platform } from './platform.ts';
import { type Machine, withoutPrefix } from './system.ts';

const nicSchema = z.strictObject({
  mac: z.string().optional(),
  bridge: z.string().optional(),
  vlan: z.int().optional(),
  connected: z.boolean().default(true),
  address: z.union([z.cidrv4(), z.cidrv6()]).optional(),
  publicAddress: z.ipv4().optional(),
});

const driveSchema = z.strictObject({
  slot: z.string(),
  cdrom: z.boolean().default(false),
  contentId: z.string().optional(),
  sizeBytes: z.number().default(32 * 2 ** 30),
  serial: z.string().optional(),
  medium: mediumSchema.optional(),
});

/** A Hardware in which only the name and the drives must be given. */
const hardwareSchema = z
  .strictObject({
    name: z.string(),
    id: z.string().optional(),
    uuid: z.string().optional(),
    cpuType: z.string().default('host'),
    memoryMiB: z.number().default(4096),
    agentPort: z.boolean().default(false),
    preEnrolledKeys: z.boolean().default(false),
    nics: z.array(nicSchema).default([{ connected: true }]),
    drives: z.array(driveSchema),
    bootOrder: z.array(z.string()).optional(),
    cloudInit: z
      .strictObject({
        instanceId: z.string().default('instance'),
        user: z.string().optional(),
        sshKeys: z.array(z.string()).default([]),
        userData: z.string().optional(),
      })
      .optional(),
  })
  .transform((given): Hardware => {
    const id = given.id ?? `control/${given.name}`;
    const digits = (salt: string): string => createHash('md5').update(`${id} ${salt}`).digest('hex');
    return {
      ...given,
      id,
      uuid: given.uuid ?? digits('uuid').replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'),
      nics: given.nics.map((nic, index) => ({
        ...nic,
        mac: nic.mac ?? `02${digits(`${index}`).slice(0, 10).replace(/../g, ':$&')}`,
      })),
      drives: given.drives.map((drive) => ({ ...drive, contentId: drive.contentId ?? `${id}/${drive.slot}` })),
      bootOrder: given.bootOrder ?? given.drives.map(({ slot }) => slot),
    };
  });

export function serveControl({ core: { control }, machines, leases, history }: Platform, network: Network): void {
  const guest = z.string().transform((name) => machines.find(name));
  const describe = (machine: Machine) => ({
    id: machine.hardware.id,
    name: machine.hardware.name,
    os: machine.os,
    condition: machines.conditionOf(machine),
    problem: machine.problem,
    addresses: machines.addressesOf(machine).map(({ cidr }) => withoutPrefix(cidr)),
    agent: machines.agentInterfaces(machine.hardware.id) !== undefined,
    ...machines.systemOf(machine)?.describe(machine),
  });

  control.get('/guests', () => machines.all().map(describe));
  control.get('/guests/history', () => history.report());
  control.post('/guests/history/clear', z.object({}), () => history.clear());
  control.post('/guests/power-on', hardwareSchema, (hardware) => {
    machines.powerOn(hardware);
    return hardware;
  });
  control.post('/guests/power-off', z.strictObject({ guest, discard: z.boolean().default(false) }), (input) => {
    const { id, drives } = input.guest.hardware;
    machines.switchOff(id, 'power-off');
    if (input.discard) for (const { contentId } of drives) machines.discardContent(contentId);
  });
  control.post('/guests/condition', z.strictObject({ guest, condition: z.enum(['well', 'hung', 'dead']) }), (input) =>
    machines.setCondition(input.guest, input.condition),
  );
  control.post('/guests/lease-at-boot', z.strictObject({ guest }), (input) =>
    machines.loseLeaseAtNextBoot(input.guest),
  );
  control.post('/guests/lease', z.strictObject({ guest, address: z.ipv4().optional() }), (input) => {
    const [nic] = input.guest.hardware.nics;
    if (!nic) throw new Error('the guest has no NIC');
    const address = leases.change(nic.mac, input.address);
    machines.changed(input.guest);
    return { address };
  });
  const forward = { address: z.string(), port: z.int(), targets: z.array(z.string()), targetPort: z.int().optional() };
  control.post('/guests/forward', z.strictObject(forward), ({ address, port, targets, targetPort = port }) => {
    if (targets.length === 0) network.forwards.delete(`${address}:${port}`);
    else network.forwards.set(`${address}:${port}`, { targets, targetPort });
  });
}
