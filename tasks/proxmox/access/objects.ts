import * as z from 'zod';
import {
  looseFlag,
  looseNumber,
  looseText,
  type ProxmoxReader,
  type ProxmoxWriter,
  wordList,
} from '../../../lib/clients/proxmox/index.ts';
import type { Change, Risk } from '../../../lib/sdk/index.ts';

/** Has every privilege without a grant, and cannot be given one. */
export const ROOT = 'root@pam';

const optionalText = looseText.nullish().transform((text) => text ?? '');

const role = z.object({ roleid: looseText, privs: wordList, special: looseFlag.default(false) });
const token = z.object({
  tokenid: z.string(),
  comment: optionalText,
  privsep: looseFlag.default(true),
  expire: looseNumber.default(0),
});
const user = z.object({
  userid: z.string(),
  comment: optionalText,
  email: optionalText,
  firstname: optionalText,
  lastname: optionalText,
  enable: looseFlag.default(true),
  expire: looseNumber.default(0),
  groups: wordList.transform((groups) => groups.sort()),
  tokens: z
    .array(token)
    .nullish()
    .transform((tokens) => tokens ?? []),
});
const grant = z.object({
  path: z.string(),
  type: z.enum(['user', 'group', 'token']),
  ugid: looseText,
  roleid: looseText,
  propagate: looseFlag.default(true),
});
const [roleList, userList, grantList] = [z.array(role), z.array(user), z.array(grant)];

export type Role = z.output<typeof role>;
export type Token = z.output<typeof token>;
export type User = z.output<typeof user>;
export type Grant = z.output<typeof grant>;

export const listRoles = (pve: ProxmoxReader): Promise<Role[]> => pve.get('/access/roles', roleList);
export const listUsers = (pve: ProxmoxReader): Promise<User[]> => pve.get('/access/users', userList, { full: true });
export const listGrants = (pve: ProxmoxReader): Promise<Grant[]> => pve.get('/access/acl', grantList);

// Each of these is both a task's id and the name of what it changes.
export const roleResource = (name: string): string => `role ${name}`;
export const userResource = (name: string): string => `user ${name}`;
export const tokenResource = (id: string): string => `token ${id}`;
export const grantResource = ({ roleid, path, type, ugid }: Omit<Grant, 'propagate'>): string =>
  `grant of ${roleid} on ${path} to ${type} ${ugid}`;

export function findGrant(grants: readonly Grant[], wanted: Omit<Grant, 'propagate'>): Grant | undefined {
  return grants.find((one) => grantResource(one) === grantResource(wanted));
}

export function planGrant(wanted: Grant, grants: readonly Grant[]): Change[] {
  const resource = grantResource(wanted);
  const actual = findGrant(grants, wanted);
  if (!actual) return [{ action: 'create', resource, risk: 'safe' }];
  return planFields(resource, { propagate: wanted.propagate }, { propagate: actual.propagate });
}

export async function writeGrant(pve: ProxmoxWriter, grant: Grant, action: 'give' | 'take'): Promise<void> {
  const { path, roleid: roles, type, ugid, propagate } = grant;
  const how = action === 'give' ? { propagate } : { delete: true };
  await pve.write('PUT', '/access/acl', { path, roles, [`${type}s`]: ugid, ...how });
}

/** A change for each declared field that differs. Without `actual`, the creation of the resource with those fields. */
export function planFields<Fields extends object>(resource: string, wanted: Fields, actual?: Fields): Change[] {
  const declared = Object.entries(wanted).filter(([, value]) => value !== undefined);
  if (!actual) {
    return [{ action: 'create', resource, risk: 'safe', ...(declared.length && { to: Object.fromEntries(declared) }) }];
  }
  return declared.flatMap(([field, to]): Change[] => {
    const from = actual[field as keyof Fields];
    return String(from) === String(to) ? [] : [{ action: 'update', resource, field, from, to, risk: 'safe' }];
  });
}

export function deletion(resource: string, risk: Risk = 'destroy'): Change {
  return { action: 'delete', resource, risk };
}
