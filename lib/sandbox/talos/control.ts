import * as z from 'zod';
import type { Table } from '../core/index.ts';
import { hexId } from './etcd.ts';
import type { TalosSystem } from './node.ts';

export function serveControl(talos: TalosSystem, misfortunes: Table<true | number>): void {
  const { etcd, platform } = talos;
  const { control } = platform.core;
  const guest = z.string().transform((name) => {
    const node = talos.nodeOn(platform.machines.find(name));
    if (!node) throw new Error(`${name} does not run Talos`);
    return node;
  });

  control.get('/talos/etcd', () =>
    etcd.clusters.values().map(({ name, leader, members }) => ({
      name,
      quorum: leader !== undefined,
      members: members.map((member) => ({ ...member, id: hexId(member.id), up: etcd.nodeOf(member) !== undefined })),
    })),
  );
  control.post('/talos/config', z.strictObject({ guest }), ({ guest: node }) => node.memory.config);
  control.post('/talos/break-etcd', z.strictObject({ guest, broken: z.boolean().default(true) }), (input) => {
    const data = input.guest.read('talos.etcd');
    if (!data) throw new Error('the guest has no etcd data');
    input.guest.write('talos.etcd', { ...data, broken: input.broken });
    talos.refresh();
  });
  control.post('/talos/fail-upgrade', z.strictObject({ guest: z.string().default('*') }), (input) =>
    misfortunes.set(`upgrade ${input.guest}`, true),
  );
  control.post('/talos/clock-lead', z.strictObject({ guest: z.string(), seconds: z.number() }), (input) => {
    misfortunes.set(`lead ${input.guest}`, input.seconds);
    const node = talos.configured().find(({ machine }) => machine.hardware.name === input.guest);
    node?.remember({ certifiedAt: undefined });
  });
  control.post('/talos/clock', z.strictObject({ guest: z.string(), synced: z.boolean() }), (input) => {
    if (input.synced) misfortunes.delete(`clock ${input.guest}`);
    else misfortunes.set(`clock ${input.guest}`, true);
    talos.refresh();
  });
}
