import { randomBytes } from 'node:crypto';
import type { Server } from 'node:net';
import { join } from 'node:path';
import * as z from 'zod';
import type { Vars } from '../../common/values.ts';
import { Calls } from './calls.ts';
import { Control } from './control.ts';
import { Faults } from './faults.ts';
import { Listeners } from './listeners.ts';
import { State } from './state.ts';
import { DELAY_NAMES, LONGEST_CHAIN, Timing, type TimingName } from './timing.ts';

export { fingerprintOf, type Identity, makeCertificate } from './certificates.ts';
export type { Slice, Table } from './state.ts';
export type { Delay } from './timing.ts';

/** What a service tells the world once it serves. */
interface Announcement {
  /** Top-level keys of sandbox.json. */
  description?: Vars;
  /** Variables that a run with --sandbox gets, whatever its inventory says. Null unsets one. */
  overrides?: Vars;
  /** Environment variables for such a run. */
  env?: Record<string, string>;
}

/** Gives the bytes that stand in for a file on the internet, or undefined if it has none for this URL. */
export type StandIn = (url: URL) => Uint8Array | undefined | Promise<Uint8Array | undefined>;

/** What every simulated service is built on. */
export class Core {
  readonly state: State;
  readonly timing: Timing;
  readonly control: Control;
  readonly calls: Calls;
  /** Asked in turn when a simulated machine wants a URL that is not on loopback. */
  readonly standIns: StandIn[] = [];
  readonly announced: Required<Announcement> = { description: {}, overrides: {}, env: {} };
  private readonly controlKey = randomBytes(12).toString('hex');
  private readonly listeners: Listeners;
  private readonly closers: (() => unknown)[] = [];

  constructor(
    readonly directory: string,
    timing: TimingName,
  ) {
    this.state = new State(join(directory, 'state'));
    this.timing = new Timing(timing);
    this.control = new Control(this.controlKey);
    this.listeners = new Listeners(this.state.slice('core', 1).table('ports'));
    this.calls = new Calls(join(directory, 'requests.jsonl'), new Faults(this.control));
    this.control.post('/timing', z.partialRecord(z.enum(DELAY_NAMES), z.number().min(0)), (delays) =>
      this.timing.override(delays),
    );
    this.control.get('/timing', () => ({
      delays: Object.fromEntries(DELAY_NAMES.map((name) => [name, this.timing.ms(name)])),
      longestChain: LONGEST_CHAIN,
    }));
  }

  /** Listens on 127.0.0.1 and gives the port. The server and its connections are closed with the sandbox. */
  listen(name: string, server: Server): Promise<number> {
    return this.listeners.listen(name, server);
  }

  announce({ description, overrides, env }: Announcement): void {
    Object.assign(this.announced.description, description);
    Object.assign(this.announced.overrides, overrides);
    Object.assign(this.announced.env, env);
  }

  /** Gives the control API's URL. */
  async serveControl(): Promise<string> {
    return `http://127.0.0.1:${await this.listen('control', this.control.server)}/${this.controlKey}`;
  }

  onClose(closer: () => unknown): void {
    this.closers.unshift(closer);
  }

  async close(): Promise<void> {
    this.listeners.close();
    for (const closer of this.closers.splice(0)) await closer();
    this.calls.close();
    this.state.close();
  }
}
