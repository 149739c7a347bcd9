import compare from 'semver/functions/compare.js';
import * as z from 'zod';
import type { Position } from '../../../lib/common/errors.ts';
import { IchorError, type ReadContext } from '../../../lib/sdk/index.ts';

const OLDEST_TALOS_MINOR = 10;
/** Each minor has changed how nodes are upgraded or configured, so a newer one is not guessed at. */
const NEWEST_TALOS_MINOR = 14;
/** The next contract moves the cluster's identity and versions into documents. Talos 1.14 still takes this one. */
const NEWEST_CONTRACT = 13;
/** From here on, only the Image Factory has installers. */
const FACTORY_ONLY_MINOR = 14;
/** Talos 1.12 runs Kubernetes 1.30 to 1.35, and each Talos minor moves both ends by one. */
const KUBERNETES_WINDOW = { oldest: 18, newest: 23 };

export const version = z
  .string()
  .regex(/^v?1\.(0|[1-9]\d*)\.(0|[1-9]\d*)(-(alpha|beta|rc)\.\d+)?$/, 'must be a whole version, such as v1.12.11')
  .transform((text) => (text.startsWith('v') ? text : `v${text}`));

export function minorOf(text: string): number {
  return Number(text.split('.')[1]);
}

export function contractOf(talosVersion: string): string {
  return `v1.${Math.min(minorOf(talosVersion), NEWEST_CONTRACT)}`;
}

export function oldestFirst(versions: Iterable<string>): string[] {
  return [...new Set(versions)].sort((one, other) => compare(one, other));
}

export function refuseUnknownMinor(talos: string, position?: Position): void {
  if (minorOf(talos) <= NEWEST_TALOS_MINOR) return;
  throw new IchorError(`this ichor does not know Talos 1.${minorOf(talos)}, and so cannot run ${talos}`, {
    hint: `Use a release of v1.${OLDEST_TALOS_MINOR} to v1.${NEWEST_TALOS_MINOR}, or upgrade ichor.`,
    position,
  });
}

export function warnOfKnownFaults(ctx: ReadContext, talos: string): void {
  if (!/^v1\.12\.[0-4](-|$)/.test(talos)) return;
  ctx.warn(`Talos ${talos} unmounts user volumes when the kubelet restarts. Upgrade to v1.12.11 or later.`);
}

export function refuseUnsupportedPair(talos: string, kubernetes: string): void {
  refuseUnknownMinor(talos);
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

export const isSigned = (installer: string): boolean => installer.includes('installer-secureboot');

function isPublished(image: string): boolean {
  const { version = 'v1.0' } = describeInstaller(image);
  return !image.startsWith('ghcr.io/siderolabs/installer:') || minorOf(version) < FACTORY_ONLY_MINOR;
}

export const installer = z
  .string()
  .refine((image) => /^[\w][\w./:@-]+$/.test(image) && describeInstaller(image).version !== undefined, {
    error: 'must be an image whose tag is a Talos version',
  })
  .refine(isPublished, { error: "is not published for Talos 1.14 and later: take the Image Factory's installer" });
