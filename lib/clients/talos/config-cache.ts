// Remembers that a node ran the config which certain inputs give, so that talosctl need not make it again.
import { createHash } from 'node:crypto';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { cacheFolder } from '../programs/index.ts';
import type { Bundle } from './bundle.ts';
import type { MachineConfig } from './config.ts';
import type { Talosctl } from './talosctl.ts';
import { toJson } from './yaml.ts';

/** Its last part is the format's version. It also changes if the same inputs and text come to be judged otherwise. */
const FOLDER = 'talos-configs/1';

const digestOf = (...parts: string[]): string =>
  parts.reduce((hash, part) => hash.update(`${part.length} `).update(part), createHash('sha256')).digest('hex');

export interface Match {
  isKnown(): Promise<boolean>;
  note(): Promise<void>;
}

/**
 * One file for each node, which holds a digest and nothing else. The cluster's keys go into it, so that no password in a
 * patch can be guessed from it. A file that is missing, damaged or cannot be written only costs time.
 */
export async function matchOf(
  talosctl: Talosctl,
  bundle: Bundle,
  { node, inputs, running }: { node: string; inputs: unknown; running: MachineConfig },
): Promise<Match> {
  const { ctx } = talosctl;
  const { name } = await ctx.cluster();
  const file = join(cacheFolder(ctx.env, FOLDER), digestOf((await ctx.secrets()).directory, node));
  const digest = digestOf(bundle.text, name, await talosctl.version(), toJson(inputs), running.text);
  return {
    isKnown: async () => (await readFile(file, 'utf8').catch(() => undefined)) === digest,
    note: () =>
      mkdir(dirname(file), { recursive: true })
        .then(() => writeFile(file, digest))
        .catch(() => undefined),
  };
}
