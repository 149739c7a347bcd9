import { setTimeout as sleep } from 'node:timers/promises';

const TIMINGS = ['instant', 'realistic'] as const;
export type TimingName = (typeof TIMINGS)[number];

/** Every delay in the sandbox, in milliseconds: [instant, realistic]. */
const DELAYS = {
  // The way to a new cluster. These add up to 170 s: see LONGEST_CHAIN.
  download: [0, 20_000],
  vmCreate: [0, 1000],
  vmStart: [0, 2000],
  /** From power on to Talos's maintenance mode. */
  talosBoot: [0, 25_000],
  talosInstall: [100, 45_000],
  /** From the end of the install, or any reboot, until the node answers again. */
  talosReboot: [100, 25_000],
  /** From bootstrap until etcd is healthy. */
  etcdStart: [0, 10_000],
  kubernetesApiStart: [0, 22_000],
  nodeReady: [0, 20_000],

  /** The first part of etcdStart, during which etcd's directory is still empty. */
  etcdImagePull: [250, 4000],
  /** From an accepted reboot, reset or upgrade until the API goes away. */
  talosStop: [200, 8000],
  /** From the stop of a node's services until it restarts or powers off. */
  talosUnmount: [50, 2000],
  podTermination: [50, 3000],
  guestShutdown: [0, 8000],
  linuxBoot: [0, 20_000],
  /** From the start of the k3s or RKE2 service until it is part of its cluster. */
  k3sStart: [30, 15_000],

  /** How long a read, and a write, keep one of Proxmox's three workers. */
  apiRead: [0, 4],
  apiWrite: [0, 20],
  /** Between finding a node's VMs and reading them, while one is being destroyed. */
  listing: [2, 10],
  login: [0, 40],
  unauthorized: [0, 3000],
  /** A ping to an agent that does not answer, during which a worker is blocked. */
  agentPing: [0, 3000],
  /** Any task that has no delay of its own. Never nothing, so that a client that does not wait for it is caught. */
  task: [5, 200],
  /** Spent under the storage's lock, for each volume allocated or freed. */
  volume: [0, 150],
  diskCopy: [0, 8000],
  vmStop: [0, 1000],
  vmMigrate: [0, 10_000],
  /** Until the HA manager acts on a request. */
  haRound: [150, 10_000],
  /** How often the figures in /cluster/resources are refreshed. */
  statistics: [1000, 10_000],
  lockTimeout: [10_000, 10_000],
  /** How long the front end waits for the daemon, or for another node, before it answers 596. */
  forwardTimeout: [30_000, 30_000],
  /** For each try of a download by a node whose packets are dropped. */
  connectTimeout: [1000, 127_000],
  cloneLockTimeout: [1000, 1000],
  /** What one second of a shutdown's timeout lasts. */
  shutdownSecond: [10, 1000],
} as const satisfies Record<string, readonly [number, number]>;

export type Delay = keyof typeof DELAYS;
export const DELAY_NAMES = Object.keys(DELAYS) as Delay[];

/** What must happen one after another between an empty node and a Ready cluster. */
export const LONGEST_CHAIN: readonly Delay[] = [
  'download',
  'vmCreate',
  'vmStart',
  'talosBoot',
  'talosInstall',
  'talosReboot',
  'etcdStart',
  'kubernetesApiStart',
  'nodeReady',
];

export class Timing {
  private readonly overrides: Partial<Record<Delay, number>> = {};
  private readonly listeners: [Delay, () => void][] = [];

  constructor(readonly name: TimingName) {}

  ms(delay: Delay): number {
    return this.overrides[delay] ?? DELAYS[delay][TIMINGS.indexOf(this.name) as 0 | 1];
  }

  /** Does not keep the process alive, so a sandbox that is closed lets it end. */
  async wait(delay: Delay, times = 1): Promise<void> {
    const ms = this.ms(delay) * times;
    if (ms > 0) await sleep(ms, undefined, { ref: false });
  }

  override(delays: Partial<Record<Delay, number>>): void {
    Object.assign(this.overrides, delays);
    for (const [delay, listener] of this.listeners) if (delay in delays) listener();
  }

  /** For a timer that repeats, and must not sit out its old delay. */
  onOverride(delay: Delay, listener: () => void): void {
    this.listeners.push([delay, listener]);
  }
}
