import { didYouMean } from '../../../lib/common/suggest.ts';
import { IchorError, type ReadContext } from '../../../lib/sdk/index.ts';

/** The privileges that only some supported versions have, and which. */
const VERSIONED = new Map([
  ['Sys.AccessNetwork', '8.2 and later'],
  ['VM.Monitor', '8'],
  ['VM.Replicate', '9'],
  ...['Audit', 'FileRead', 'FileSystemMgmt', 'FileWrite', 'Unrestricted'].map(
    (name) => [`VM.GuestAgent.${name}`, '9'] as const,
  ),
]);

function explain(privilege: string, known: readonly string[]): string {
  const versions = VERSIONED.get(privilege);
  const why = versions ? `Proxmox VE ${versions} only` : didYouMean(privilege, [...known, ...VERSIONED.keys()]);
  return why ? `${privilege} (${why})` : privilege;
}

/** The privileges to grant on a server that knows these, in order. Throws if it lacks one that is required. */
export function grantable(
  ctx: ReadContext,
  wanted: { required: readonly string[]; ifKnown: readonly string[] },
  known: readonly string[],
): string[] {
  const unknown = wanted.required.filter((privilege) => !known.includes(privilege));
  if (unknown.length > 0) {
    throw new IchorError(`this Proxmox has no privilege ${unknown.map((one) => explain(one, known)).join(', ')}`, {
      hint: unknown.some((privilege) => VERSIONED.has(privilege))
        ? 'List what only some versions have under privileges_if_known. Guest agents need VM.Monitor on 8.'
        : 'The role Administrator lists every privilege that there is.',
    });
  }
  for (const privilege of wanted.ifKnown) {
    if (known.includes(privilege) || VERSIONED.has(privilege)) continue;
    ctx.warn(`Neither this Proxmox nor ichor knows the privilege ${explain(privilege, known)}.`);
  }
  return [...new Set([...wanted.required, ...wanted.ifKnown.filter((one) => known.includes(one))])].sort();
}
