import * as z from 'zod';
import { choices, looseText, type ProxmoxReader } from '../../../lib/clients/proxmox/index.ts';
import { IchorError } from '../../../lib/sdk/index.ts';
import { mayBeMissing } from '../../shared/may-be-missing.ts';
import type { Needs } from './logins.ts';
import type { Grant, Token, User } from './objects.ts';

export const TO_MODIFY_USERS: Needs = [['/access/groups', 'User.Modify']];

export function toAllocateUser(name: string): Needs {
  return [[`/access/realm/${name.split('@').at(-1)}`, 'Realm.AllocateUser'], ...TO_MODIFY_USERS];
}

export function tokenId(user: string, name: string): string {
  return `${user}!${name}`;
}

export function idsOf(user: User, tokens: readonly Token[] = user.tokens): string[] {
  return tokens.map(({ tokenid }) => tokenId(user.userid, tokenid));
}

/** The grants of a user or token. A user's include those of its tokens. */
export function grantsOf(grants: readonly Grant[], id: string): Grant[] {
  return grants.filter(({ type, ugid }) => type !== 'group' && (ugid === id || ugid.startsWith(`${id}!`)));
}

const groupList = z.array(z.object({ groupid: looseText }));

export async function requireGroups(pve: ProxmoxReader, groups: readonly string[]): Promise<void> {
  if (groups.length === 0) return;
  const existing = (await pve.get('/access/groups', groupList)).map(({ groupid }) => groupid);
  const missing = groups.find((group) => !existing.includes(group) && !mayBeMissing(pve.ctx, `group ${group}`));
  if (missing) throw new IchorError(`group ${missing} does not exist`, { hint: choices(missing, existing) });
}
