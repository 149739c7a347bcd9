import { choices, type ProxmoxReader } from '../../../lib/clients/proxmox/index.ts';
import { IchorError, type ReadContext } from '../../../lib/sdk/index.ts';
import { mayBeMissing } from '../../shared/may-be-missing.ts';
import { listRoles, roleResource } from './objects.ts';

/** For each removal that was observed, the grants that go with it. */
function departures(ctx: ReadContext): Promise<Map<string, readonly string[]>> {
  return ctx.shared('proxmox departing grants', () => new Map());
}

export async function noteDepartingGrants(ctx: ReadContext, id: string, grants: readonly string[]): Promise<void> {
  (await departures(ctx)).set(id, grants);
}

/** The grants that will be gone by the time this task's turn comes. */
export async function departingGrants(ctx: ReadContext): Promise<Set<string>> {
  return new Set([...(await departures(ctx))].flatMap(([id, grants]) => (ctx.leaving.has(id) ? grants : [])));
}

export async function requireRole(pve: ProxmoxReader, name: string): Promise<void> {
  const names = (await listRoles(pve)).map(({ roleid }) => roleid);
  if (names.includes(name) || mayBeMissing(pve.ctx, roleResource(name))) return;
  throw new IchorError(`role ${name} does not exist`, {
    hint: `Make it first, with ensure-role. ${choices(name, names)}`,
  });
}
