import compare from 'semver/functions/compare.js';
import * as z from 'zod';
import { IchorError } from '../../../lib/sdk/index.ts';

const OLDEST_TALOS_MINOR = 10;
/** Talos 1.12 runs Kubernetes 1.30 to 1.35, and each Talos minor moves both ends by one. */
const KUBERNETES_WINDOW = { oldest: 18, newest: 23 };

export const version = z
  .string()
  .regex(/^v?1\.(0|[1-9]\d*)\.(0|[1-9]\d*)(-(alpha|beta|rc)\.\d+)?$/, 'must be a whole version, such as v1.12.1')
  .transform((text) => (text.startsWith('v') ? text : `v${text}`));

export function minorOf(text: string): number {
  return Number(text.split('.')[1]);
}

export function contractOf(talosVersion: string): string {
  return `v1.${minorOf(talosVersion)}`;
}

export function oldestFirst(versions: Iterable<string>): string[] {
  return [...new Set(versions)].sort((one, other) => compare(one, other));
}

export function refuseUnsupportedPair(talos: string, kubernetes: string): void {
  if (minorOf(talos) < OLDEST_TALOS_MINOR) {
    throw new IchorError(`Talos ${talos} is too old`, { hint: `Use v1.${OLDEST_TALOS_MINOR} or later.` });
  }
  const [oldest, newest] = [minorOf(talos) + KUBERNETES_WINDOW.oldest, minorOf(talos) + KUBERNETES_WINDOW.newest];
  if (minorOf(kubernetes) >= oldest && minorOf(kubernetes) <= newest) return;
  throw new IchorError(`Talos ${talos} does not support Kubernetes ${kubernetes}`, {
    hint: `It runs Kubernetes v1.${oldest} to v1.${newest}. Change talos_version or kubernetes_version.`,
  });
}

/** What an installer image installs. Only the Image Factory's have a schematic. */
export function describeInstaller(installer: string): { version: string | undefined; schematic: string | undefined } {
  return {
    version: /:(v1\.\d+\.\d+(?:-\w+\.\d+)?)(?:@|$)/.exec(installer)?.[1],
    schematic: /\/([0-9a-f]{64}):/.exec(installer)?.[1],
  };
}

export const installer = z
  .string()
  .refine((image) => /^[\w][\w./:@-]+$/.test(image) && describeInstaller(image).version !== undefined, {
    error: 'must be an image whose tag is a Talos version',
  });
