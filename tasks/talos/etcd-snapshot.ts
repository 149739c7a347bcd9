import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import * as z from 'zod';
import { type Change, defineAction, IchorError, UNKNOWN } from '../../lib/sdk/index.ts';
import { saveSnapshot, viewEtcd } from './cluster/etcd.ts';
import { clusterDefaults, controlPlanes, timeout } from './cluster/members.ts';
import { connect, eventually } from './cluster/reach.ts';

const taken = (path: unknown): Change => ({ action: 'create', resource: 'etcd snapshot', to: path, risk: 'safe' });

function newFile(dest: string | null | undefined): string | undefined {
  if (!dest) return undefined;
  if (!existsSync(dest)) return resolve(dest);
  throw new IchorError(`${resolve(dest)} exists, and a snapshot replaces nothing`, { hint: 'Give a new file name.' });
}

export default defineAction({
  name: 'etcd-snapshot',
  summary: 'Saves a snapshot of etcd on the controller.',
  description: "Every run takes a new one. A restore needs the cluster's secrets bundle as well.",
  example: `- etcd-snapshot:
    control_planes: [192.0.2.11, 192.0.2.12, 192.0.2.13]
    dest: backups/before-the-move.db`,
  returns: { path: 'The file, which only its owner can read.' },
  params: z.strictObject({
    control_planes: controlPlanes,
    dest: z
      .string()
      .nullish()
      .describe('A file that does not exist yet. Default: a dated name under `snapshots` in the secrets folder.'),
    timeout,
  }),
  defaultsFrom: clusterDefaults,
  once: true,

  async check({ dest }) {
    const path = newFile(dest) ?? UNKNOWN;
    return { changes: [taken(path)], path };
  },

  async run({ control_planes: members, dest, timeout }, ctx) {
    const wanted = newFile(dest);
    const talos = await connect(ctx);
    const { via } = await eventually(ctx, 'a healthy etcd', timeout, () => viewEtcd(talos, members));
    const path = await saveSnapshot(ctx, talos, via, wanted);
    return { changes: [taken(path)], path };
  },
});
