import type { Timing } from '../core/timing.ts';
import { ApiError } from './api/errors.ts';

export interface Lock {
  /** `vm-100`, `storage-local-lvm@pve`, or `access`. */
  name: string;
  timeoutMessage: string;
}

interface Claim {
  shared: boolean;
  granted: boolean;
  grant(): void;
}

export const vmLock = (vmid: string): Lock => ({
  name: `vm-${vmid}`,
  timeoutMessage: `can't lock file '/var/lock/qemu-server/lock-${vmid}.conf' - got timeout`,
});

/** File locks: served in order of arrival, and given up on after a while. */
export class Locks {
  private readonly queues = new Map<string, Claim[]>();
  private readonly jams: { pattern: RegExp; left: number }[] = [];

  constructor(private readonly timing: Timing) {}

  /** Makes the next attempts on matching locks time out at once. */
  jam(pattern: RegExp, times: number): void {
    this.jams.push({ pattern, left: times });
  }

  unjam(): void {
    this.jams.length = 0;
  }

  /** Gives the function that releases it. */
  acquire(
    { name, timeoutMessage }: Lock,
    { shared = false, timeout = this.timing.ms('lockTimeout') } = {},
  ): Promise<() => void> {
    const jam = this.jams.find(({ pattern, left }) => left > 0 && pattern.test(name));
    if (jam) {
      jam.left -= 1;
      return Promise.reject(new ApiError(timeoutMessage));
    }
    return new Promise((resolve, reject) => {
      const leave = (): void =>
        this.advance(
          name,
          this.queueOf(name).filter((other) => other !== claim),
        );
      const timer = setTimeout(() => {
        leave();
        reject(new ApiError(timeoutMessage));
      }, timeout).unref();
      const grant = (): void => {
        clearTimeout(timer);
        resolve(leave);
      };
      const claim: Claim = { shared, granted: false, grant };
      this.advance(name, [...this.queueOf(name), claim]);
    });
  }

  async holding<Value>(lock: Lock, work: () => Value | Promise<Value>): Promise<Value> {
    const release = await this.acquire(lock);
    try {
      return await work();
    } finally {
      release();
    }
  }

  private queueOf(name: string): Claim[] {
    return this.queues.get(name) ?? [];
  }

  private advance(name: string, queue: Claim[]): void {
    if (queue.length > 0) this.queues.set(name, queue);
    else this.queues.delete(name);
    for (const [index, claim] of queue.entries()) {
      if (index > 0 && !(claim.shared && queue[0]?.shared)) break;
      if (!claim.granted) claim.grant();
      claim.granted = true;
    }
  }
}
