import type { Role } from '../../playbook/types.ts';
import type { HostFrame } from '../model/frame.ts';

/** As in Ansible, a host gets a role once in a play. A role whose tasks were all skipped does not count. */
export class RoleHistory {
  readonly #ran = new Set<string>();

  /** For each host, the role that `meta: end_role` has it skip the rest of. */
  readonly #ending = new Map<string, Role | undefined>();

  end({ host, frame }: HostFrame): void {
    this.#ending.set(host, frame.roles.at(-1));
  }

  hasEnded({ host, frame }: HostFrame): boolean {
    return this.#ending.has(host) && frame.roles.some((role) => role === this.#ending.get(host));
  }

  leave(host: string, role: Role | undefined): void {
    if (role && this.#ending.get(host) === role) this.#ending.delete(host);
  }

  noteTask({ host, frame }: HostFrame): void {
    for (const role of frame.roles) this.#ran.add(`${host}\0${role.identity}`);
  }

  hasRun(host: string, role: Role | undefined): boolean {
    return role !== undefined && !role.repeats && this.#ran.has(`${host}\0${role.identity}`);
  }
}
