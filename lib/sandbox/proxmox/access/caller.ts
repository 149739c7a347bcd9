import { badParameters, forbid } from '../api/errors.ts';
import type { Grant, World } from '../world.ts';
import { PRIVILEGES, privilegesOfRole } from './privileges.ts';

export const ROOT = 'root@pam';

/** Privileges, or roles, each with its propagate flag. */
type Held = Record<string, number>;

export const normalizePath = (path: string): string => `/${path.split('/').filter(Boolean).join('/')}`;

/** Who makes a request, and what they may do. */
export class Caller {
  readonly user: string;
  readonly token?: string;
  /** A token of root@pam is not root. */
  readonly isRoot: boolean;

  /** `id` is a user's id or a token's full id. */
  constructor(
    private readonly world: World,
    readonly id: string,
  ) {
    const [, user = id, token] = /^(.+@[^!@]+)!([^!@]+)$/.exec(id) ?? [];
    this.user = user;
    this.token = token;
    this.isRoot = id === ROOT;
  }

  privilegesAt(path: string): Held {
    const ofUser = this.resolve(this.user, path);
    if (!this.token || !this.world.users.get(this.user)?.tokens[this.token]?.privsep) return ofUser;
    const shared = Object.entries(this.resolve(this.id, path)).filter(([privilege]) => privilege in ofUser);
    return Object.fromEntries(
      shared.map(([privilege, propagate]) => [privilege, propagate && (ofUser[privilege] ?? 0)]),
    );
  }

  has(path: string, ...anyOf: string[]): boolean {
    if (this.isRoot) return true;
    const held = this.privilegesAt(path);
    return anyOf.some((privilege) => privilege in held);
  }

  require(path: string, ...anyOf: string[]): void {
    if (!this.has(path, ...anyOf)) forbid(`${path}, ${anyOf.join('|')}`);
  }

  /** Whether the request skips the config's lock, which only root may ask for. */
  skipsLock(skiplock: string | undefined): boolean {
    if (skiplock === '1' && !this.isRoot) badParameters({ skiplock: 'Only root may use this option.' });
    return skiplock === '1';
  }

  private resolve(subject: string, path: string): Held {
    const { world } = this;
    if (subject === ROOT) return Object.fromEntries(PRIVILEGES[world.major].map((privilege) => [privilege, 1]));
    const roles = this.rolesAt(subject, path);
    for (const pool of this.poolsOf(path)) {
      for (const role of Object.keys(this.rolesAt(subject, `/pool/${pool}`))) roles[role] ??= 0;
    }
    const held: Held = {};
    if ('NoAccess' in roles) return held;
    for (const [role, propagate] of Object.entries(roles)) {
      for (const privilege of privilegesOfRole(world, role) ?? []) held[privilege] ||= propagate;
    }
    return held;
  }

  /** On the way down the path, each level that has an entry replaces what was inherited. */
  private rolesAt(subject: string, path: string): Held {
    const groups = this.world.users.get(subject)?.groups ?? [];
    const grants = this.world.acl.values();
    const parts = path.split('/').filter(Boolean);
    let inForce: Grant[] = [];
    for (let depth = 0; depth <= parts.length; depth++) {
      const level = `/${parts.slice(0, depth).join('/')}`;
      const here = grants.filter((grant) => grant.path === level && (grant.propagate || depth === parts.length));
      const own = here.filter(({ type, ugid }) => type !== 'group' && ugid === subject);
      const found = own.length > 0 ? own : here.filter(({ type, ugid }) => type === 'group' && groups.includes(ugid));
      if (found.length > 0) inForce = found;
    }
    return Object.fromEntries(inForce.map(({ roleid, propagate }) => [roleid, propagate]));
  }

  private poolsOf(path: string): string[] {
    const [, kind, name = ''] = /^\/(vms|storage)\/([^/]+)$/.exec(path) ?? [];
    if (kind === 'vms') return [this.world.vms.get(name)?.pool ?? []].flat();
    const pools = kind === 'storage' ? this.world.pools.values() : [];
    return pools.filter(({ storages }) => storages.includes(name)).map(({ poolid }) => poolid);
  }
}
