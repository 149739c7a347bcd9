import type { Role } from '../../playbook/types.ts';
import type { HostFrame } from '../model/frame.ts';

/** As in Ansible, a host gets a role once in a play. A role whose tasks were all skipped does not count. */
export class RoleHistory {
  readonly #ran = new Set<string>();

  noteTask({ host, frame }: HostFrame): void {
    for (const role of frame.roles) this.#ran.add(`${host}\0${role.identity}`);
  }

  hasRun(host: string, role: Role | undefined): boolean {
    return role !== undefined && !role.repeats && this.#ran.has(`${host}\0${role.identity}`);
  }
}
