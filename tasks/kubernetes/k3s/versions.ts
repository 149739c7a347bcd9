import type { KubernetesNode } from '../../../lib/clients/kubernetes/index.ts';
import { IchorError, NotYet } from '../../../lib/sdk/index.ts';
import { type Params, roleOf } from './params.ts';

/** Major, minor, patch, release candidate and the distribution's own revision. */
function numbersOf(version: string): number[] {
  const parts = /^v(\d+)\.(\d+)\.(\d+)(?:-rc(\d+))?(?:\+.*?(\d+))?$/.exec(version);
  if (!parts) throw new IchorError(`"${version}" is not a release that ichor can compare with another`);
  const [, major, minor, patch, candidate = Number.MAX_SAFE_INTEGER, revision = 0] = parts;
  return [major, minor, patch, candidate, revision].map(Number);
}

const minorOf = (version: string): number => numbersOf(version)[1] ?? 0;

/** Neither distribution guards against a step that its datastore may not survive. */
export function checkStep(name: string, from: string, to: string): void {
  const [before, after] = [numbersOf(from), numbersOf(to)];
  const difference = after.map((number, index) => number - (before[index] ?? 0)).find((one) => one !== 0) ?? 0;
  if (difference < 0) {
    throw new IchorError(`${name} has ${from}, and ${to} would be a downgrade`, {
      hint: `Set the version to ${from} or later. Only a snapshot of the datastore leads back.`,
    });
  }
  if (after[0] !== before[0] || minorOf(to) > minorOf(from) + 1) {
    throw new IchorError(`${name} has ${from}, and ${to} would skip a minor version`, {
      hint: `Upgrade the whole cluster to v${before[0]}.${minorOf(from) + 1} first.`,
    });
  }
}

/** An agent is never ahead of a server, and servers are at most one minor version apart. */
export function checkSkew(params: Params, nodes: readonly KubernetesNode[]): void {
  const { name, version } = params;
  const isServer = roleOf(params) === 'server';
  for (const { name: other, controlPlane, kubeletVersion: running } of nodes) {
    if (other === name || !controlPlane || !running) continue;
    const ahead = minorOf(version) - minorOf(running);
    if (isServer ? Math.abs(ahead) <= 1 : ahead <= 0) continue;
    throw new NotYet(`${name} cannot run ${version} while the server ${other} runs ${running}`, {
      hint: 'Upgrade the servers first, one minor version at a time.',
    });
  }
}
