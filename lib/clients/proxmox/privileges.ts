import * as z from 'zod';
import { IchorError } from '../../sdk/index.ts';
import type { ProxmoxReader } from './client.ts';
import { looseFlag } from './wire.ts';

/** A privilege, or a list of which any one will do. */
export type Need = string | readonly string[];

/** For each path, each privilege held there, and whether it also holds below. */
const permissions = z.record(z.string(), z.record(z.string(), looseFlag));

/** The paths that Proxmox always reports on, so that their absence means no privilege at all. */
const ALWAYS_REPORTED = new Set(['/', '/access', '/access/groups', '/nodes', '/pool', '/sdn', '/storage', '/vms']);
/** The paths on which a privilege is of use only if it reaches what is below them. */
const COLLECTIONS = new Set(['/pool', '/storage', '/vms']);

/** What the identity may do on an ACL path. One request answers for every path. */
export async function privilegesAt(pve: ProxmoxReader, path: string): Promise<Set<string>> {
  const all = await pve.get('/access/permissions', permissions);
  let nearest = path;
  while (!(nearest in all) && !ALWAYS_REPORTED.has(nearest)) nearest = nearest.replace(/\/?[^/]*$/, '') || '/';
  const inherited = nearest !== path || COLLECTIONS.has(path);
  const held = Object.entries(all[nearest] ?? {}).filter(([, propagates]) => propagates || !inherited);
  return new Set(held.map(([privilege]) => privilege));
}

function unmet(needs: readonly Need[], held: ReadonlySet<string>): string[] {
  const alternatives = needs.map((need) => [need].flat());
  return alternatives.filter((any) => !any.some((privilege) => held.has(privilege))).map((any) => any.join(' or '));
}

export async function missingPrivileges(pve: ProxmoxReader, path: string, needs: readonly Need[]): Promise<string[]> {
  if (pve.identity === 'root@pam') return [];
  const missing = unmet(needs, await privilegesAt(pve, path));
  if (missing.length === 0 || ALWAYS_REPORTED.has(path)) return missing;
  // A grant that does not propagate can hide an inherited one from the summary, so Proxmox has the last word.
  const exact = await pve.get('/access/permissions', permissions, { path });
  return unmet(needs, new Set(Object.keys(exact[path] ?? {})));
}

/** Call this before trusting a list: Proxmox silently leaves out what the identity may not see. */
export async function requirePrivileges(
  pve: ProxmoxReader,
  path: string,
  needs: readonly Need[],
  purpose: string,
): Promise<void> {
  const missing = await missingPrivileges(pve, path, needs);
  if (missing.length === 0) return;
  const both = pve.identity.includes('!') ? ' A token with privilege separation needs it, and so does its user.' : '';
  throw new IchorError(`${pve.identity} lacks ${missing.join(', ')} on ${path}, which it needs to ${purpose}`, {
    hint: `Add it to a role that is granted there: with proxmox_extra_privileges, with ensure-role, or under Datacenter > Permissions.${both}`,
  });
}
