import { setTimeout as sleep } from 'node:timers/promises';
import { IchorError, NotYet, type ReadContext, type WriteContext } from '../../sdk/index.ts';
import type { MachineStatus, NodeAddress, TalosApi } from './api.ts';
import { type Bundle, readBundle } from './bundle.ts';
import { type Login, loginFor } from './credentials.ts';
import { TalosError } from './errors.ts';
import { whyClosed } from './knock.ts';
import { NodeReader } from './reader.ts';
import { openTalosctl, type Talosctl } from './talosctl.ts';
import { TalosWriter } from './writer.ts';

/** What is at an address. A foreign node is configured, and not with the secrets that we hold. */
export type Probe =
  | { state: 'ours'; node: TalosApi; status: MachineStatus }
  | { state: 'maintenance'; node: TalosApi }
  | { state: 'foreign' }
  | { state: 'unreachable'; reason: string };

/** A configured node drops a client that has no certificate, and often before it has said why. */
const DROPS_BEFORE_GIVING_UP = 5;

/** One cluster's nodes, as far as its secrets reach them. */
export class TalosClient {
  constructor(
    readonly talosctl: Talosctl,
    readonly bundle: Bundle | undefined,
    private readonly login: Login | undefined,
  ) {}

  get ctx(): ReadContext {
    return this.talosctl.ctx;
  }

  /** A node that is expected to be ours. */
  node(at: NodeAddress): TalosApi {
    if (this.login === undefined) throw new Error('a node was addressed before the cluster had secrets');
    return this.#api(at, this.login);
  }

  writer(ctx: WriteContext, node: TalosApi): TalosWriter {
    return new TalosWriter(ctx, this.talosctl, node);
  }

  async probe(at: NodeAddress): Promise<Probe> {
    const lastSeen = await this.ctx.shared('talos nodes last seen', () => new Map<string, Probe['state']>());
    const found = (await this.#confirm(at, lastSeen.get(at.address))) ?? (await this.#ask(at));
    lastSeen.set(at.address, found.state);
    return found;
  }

  /** Finding a node as it was last seen is cheaper than asking it from the start. */
  async #confirm(at: NodeAddress, before: Probe['state'] | undefined): Promise<Probe | undefined> {
    if (before === 'unreachable' && this.talosctl.reads) {
      // An install takes minutes, for which no talosctl need be started.
      const reason = await whyClosed(this.ctx, at.address);
      return reason === undefined ? undefined : { state: 'unreachable', reason };
    }
    if (before !== 'maintenance' || this.login === undefined) return undefined;
    const found = await this.#probeInsecurely(at);
    return found.state === 'maintenance' ? found : undefined;
  }

  async #ask(at: NodeAddress): Promise<Probe> {
    if (this.login === undefined) return this.#probeInsecurely(at);
    const node = this.node(at);
    try {
      return { state: 'ours', node, status: await node.status() };
    } catch (error) {
      if (!(error instanceof TalosError)) throw error;
      if (error.failure === 'certificate-dates') throw badDates(at, error);
      if (error.failure === 'certificate-name') {
        // A node in maintenance knows none of the names that lead to it.
        const found = await this.#probeInsecurely(at);
        if (found.state !== 'foreign') return found;
        throw badName(at, error);
      }
      if (error.failure !== 'untrusted') return { state: 'unreachable', reason: error.reason };
    }
    const probe = await this.#probeInsecurely(at);
    if (probe.state !== 'foreign') return probe;
    // It may have taken our config between the two calls.
    return this.#afresh(at, this.login)
      .status()
      .then(
        (status): Probe => ({ state: 'ours', node, status }),
        (): Probe => probe,
      );
  }

  async #probeInsecurely(at: NodeAddress): Promise<Probe> {
    const node = this.#api(at, undefined);
    for (let drops = 0; ; drops += 1) {
      try {
        const { stage } = await (drops === 0 ? node : this.#afresh(at, undefined)).status();
        return stage === 'maintenance'
          ? { state: 'maintenance', node }
          : { state: 'unreachable', reason: `it is ${stage}` };
      } catch (error) {
        if (!(error instanceof TalosError)) throw error;
        if (error.failure === 'certificate-required') return { state: 'foreign' };
        if (error.failure !== 'dropped' || drops === DROPS_BEFORE_GIVING_UP) {
          return { state: 'unreachable', reason: error.reason };
        }
        await sleep(50, undefined, { signal: this.ctx.signal });
      }
    }
  }

  /** A node whose reads are never those that another host already made. */
  #afresh(at: NodeAddress, login: Login | undefined): TalosApi {
    const ctx: ReadContext = Object.create(this.ctx, { cached: { value: (_: string, load: () => unknown) => load() } });
    return this.#api(at, login, ctx);
  }

  /** The one place that says how nodes are read. */
  #api(at: NodeAddress, login: Login | undefined, ctx = this.ctx): TalosApi {
    return new NodeReader({ ...this.talosctl, ctx }, at, login);
  }
}

const refused = ({ address }: NodeAddress, { reason }: TalosError): string =>
  `the certificate of the Talos node at ${address} is not accepted: ${reason}`;

/** A node gives itself a new certificate once it has set its clock. */
function badDates(at: NodeAddress, error: TalosError): NotYet {
  return new NotYet(refused(at, error), { hint: 'Check the clocks of this machine and of the node.' });
}

function badName(at: NodeAddress, error: TalosError): IchorError {
  const hint = `Add ${at.address} to additional_sans, and apply that through an address that the certificate has.`;
  return new IchorError(refused(at, error), { hint });
}

export async function openTalos(ctx: ReadContext, talosVersion: string): Promise<TalosClient> {
  const [talosctl, bundle] = await Promise.all([openTalosctl(ctx, talosVersion), readBundle(ctx)]);
  return new TalosClient(talosctl, bundle, bundle && (await loginFor(talosctl, bundle)));
}
