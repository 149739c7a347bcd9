import * as z from 'zod';
import type { ProxmoxWriter } from '../../../lib/clients/proxmox/index.ts';
import { apiPath, splitWords } from '../../../lib/clients/proxmox/index.ts';
import type { Change } from '../../../lib/sdk/index.ts';
import { IchorError } from '../../../lib/sdk/index.ts';
import type { Needs } from './logins.ts';
import type { Role } from './objects.ts';
import { planFields } from './objects.ts';

export const privilegeList = z
  .union([z.array(z.string()), z.string()])
  .transform((value) => [value].flat().flatMap(splitWords));

/** Sys.Modify alone would do for Proxmox, but a token that has it could then rewrite the role that it runs with. */
export const TO_CHANGE_ROLES: Needs = [
  ['/access', 'Permissions.Modify'],
  ['/access', 'Sys.Modify'],
];

export function privilegesOf(roles: readonly Role[], name: string): string[] | undefined {
  return roles.find(({ roleid }) => roleid === name)?.privs.toSorted();
}

export function allPrivileges(roles: readonly Role[]): string[] {
  const known = privilegesOf(roles, 'Administrator');
  if (known) return known;
  throw new IchorError('Proxmox does not list its role Administrator, which names all privileges');
}

/** `held` is unset if there is no such role. */
export function planRole(resource: string, held: string[] | undefined, wanted: string[]): Change[] {
  if (!held) return planFields(resource, { privileges: wanted });
  const added = wanted.filter((privilege) => !held.includes(privilege)).map((privilege) => `+${privilege}`);
  const removed = held.filter((privilege) => !wanted.includes(privilege)).map((privilege) => `-${privilege}`);
  const note = [...added, ...removed].join(' ');
  return note ? [{ action: 'update', resource, field: 'privileges', from: held, to: wanted, risk: 'safe', note }] : [];
}

export async function writeRole(
  admin: ProxmoxWriter,
  name: string,
  { held, wanted }: { held?: string[]; wanted: string[] },
): Promise<void> {
  const privs = wanted.join(',') || undefined;
  if (held) await admin.write('PUT', apiPath`/access/roles/${name}`, { privs });
  else await admin.write('POST', '/access/roles', { roleid: name, privs });
}
