import * as z from 'zod';
import { IchorError } from '../../sdk/index.ts';
import { MachineConfig } from './machine-config.ts';
import { type CallOptions, type Talosctl, TalosError } from './talosctl.ts';

export interface NodeAddress {
  /** What is dialled. */
  address: string;
  /** What the node knows itself by, where that differs: a fixed address behind a floating one, or a peer's. */
  internal?: string;
}

const READ_TIMEOUT_MS = 25_000;

const statusSchema = z.object({
  stage: z.string(),
  status: z.object({
    ready: z.boolean().default(false),
    unmetConditions: z.array(z.object({ name: z.string(), reason: z.string().optional() })).nullish(),
  }),
});

export interface MachineStatus {
  stage: string;
  /** Talos reports `ready` in stages where it checks nothing, so this also demands the stage `running`. */
  ready: boolean;
  unmet: { name: string; reason?: string }[];
}

const diskSchema = z.object({
  dev_path: z.string(),
  size: z.number().optional(),
  cdrom: z.boolean().default(false),
  readonly: z.boolean().default(false),
  symlinks: z.array(z.string()).nullish(),
});
export type Disk = z.output<typeof diskSchema>;

export interface EtcdMember {
  /** 64 bits, in hex. */
  id: string;
  hostname: string;
  address: string;
  learner: boolean;
}

/** Reads one node. Without a talosconfig it speaks to the maintenance API, which authenticates nobody. */
export class TalosNode {
  constructor(
    readonly talosctl: Talosctl,
    readonly at: NodeAddress,
    readonly talosconfig: string | undefined,
  ) {}

  protected async call(args: readonly string[], options: CallOptions = {}): Promise<string> {
    const { address, internal = address } = this.at;
    const route =
      this.talosconfig === undefined
        ? ['--insecure', `--nodes=${address}`]
        : [`--talosconfig=${this.talosconfig}`, `--endpoints=${address}`, `--nodes=${internal}`];
    const settings = { timeoutMs: READ_TIMEOUT_MS, node: internal, ...options };
    return (await this.talosctl.run([...args, ...route], settings)).stdout;
  }

  #read(...args: string[]): Promise<string> {
    const key = JSON.stringify(['talos', this.at.address, this.at.internal, this.talosconfig, args]);
    return this.talosctl.ctx.cached(key, () => this.call(args));
  }

  async #get<Spec>(spec: z.ZodType<Spec>, ...resource: string[]): Promise<Spec[]> {
    // Objects come one after another, and only their own braces start a line.
    const objects = (await this.#read('get', ...resource, '-o', 'json'))
      .split(/^(?=\{)/m)
      .filter((text) => text.trim());
    return objects.map((text) => {
      const parsed = z.object({ spec }).safeParse(JSON.parse(text));
      if (parsed.success) return parsed.data.spec as Spec;
      throw new IchorError(`${this.at.address} gave ${resource[0]} in a form that ichor does not know`);
    });
  }

  async #getOne<Spec>(spec: z.ZodType<Spec>, ...resource: string[]): Promise<Spec> {
    const [first] = await this.#get(spec, ...resource);
    if (first === undefined)
      throw new TalosError(`get ${resource[0]}`, 'rpc error: code = Unavailable desc = not there yet');
    return first;
  }

  /** Another node, reached through this control plane. */
  forwardTo(internal: string): TalosNode {
    return new TalosNode(this.talosctl, { address: this.at.address, internal }, this.talosconfig);
  }

  async status(): Promise<MachineStatus> {
    const { stage, status } = await this.#getOne(statusSchema, 'machinestatus');
    return { stage, ready: stage === 'running' && status.ready, unmet: status.unmetConditions ?? [] };
  }

  async config(): Promise<MachineConfig> {
    const { ctx } = this.talosctl;
    const text = await this.#getOne(z.string(), 'machineconfig', 'v1alpha1');
    // Most tasks want it, and parsing it is slow.
    return ctx.shared(`parsed talos config ${text}`, () => new MachineConfig(ctx, text));
  }

  async version(): Promise<string> {
    return (await this.#getOne(z.object({ version: z.string() }), 'version')).version;
  }

  /** The Image Factory's id for what is running, or undefined for another image. */
  async schematic(): Promise<string | undefined> {
    return (await this.extensions()).find(({ name }) => name === 'schematic')?.version;
  }

  async extensions(): Promise<{ name: string; version: string }[]> {
    const extension = z.object({ metadata: z.object({ name: z.string(), version: z.coerce.string() }) });
    return (await this.#get(extension, 'extensions')).map(({ metadata }) => metadata);
  }

  async platform(): Promise<string> {
    return (await this.#getOne(z.object({ platform: z.string() }), 'platformmetadata')).platform;
  }

  /** The name that it has, whether from its config, DHCP or its platform. */
  async hostname(): Promise<string> {
    return (await this.#getOne(z.object({ hostname: z.string() }), 'hostname')).hostname;
  }

  disks(): Promise<Disk[]> {
    return this.#get(diskSchema, 'disks');
  }

  async macs(): Promise<string[]> {
    const links = await this.#get(
      z.object({ hardwareAddr: z.string().nullish(), permanentAddr: z.string().nullish() }),
      'links',
    );
    return links.flatMap((link) =>
      [link.hardwareAddr, link.permanentAddr].flatMap((mac) => (mac ? [mac.toLowerCase()] : [])),
    );
  }

  async bootId(): Promise<string> {
    return (await this.call(['read', '/proc/sys/kernel/random/boot_id'])).trim();
  }

  /** The test that Talos itself makes before a bootstrap. It works without quorum, and throws rather than guess. */
  async hasEtcdData(): Promise<boolean> {
    const unsure = (why: string): TalosError => new TalosError(`ls on ${this.at.address}`, why);
    // Early in a boot /var is not mounted, and looks empty. The container runtime starts after that.
    if (!(await this.#service('cri')).running) throw unsure('its disk is not mounted yet');
    try {
      const listing = await this.#read('ls', '/var/lib/etcd');
      if (!/(^|\s)\.\s*$/m.test(listing)) throw unsure('the listing is incomplete');
      return /\smember\s*$/m.test(listing);
    } catch (error) {
      if (error instanceof TalosError && error.reason.includes('no such file or directory')) return false;
      throw error;
    }
  }

  #service(name: string): Promise<{ running: boolean; healthy: boolean }> {
    return this.#getOne(z.object({ running: z.boolean(), healthy: z.boolean() }), 'services', name);
  }

  async etcdIsHealthy(): Promise<boolean> {
    const { running, healthy } = await this.#service('etcd');
    return running && healthy;
  }

  /** Needs a leader. */
  async etcdMembers(): Promise<EtcdMember[]> {
    const rows = (await this.#read('etcd', 'members')).matchAll(
      /\s([0-9a-f]{16})\s+(?:(?!https?:)(\S+)\s+)?(https?:\/\/[^\s,]+).*\s(true|false)\s*$/gm,
    );
    const members = [...rows].map(([, id = '', hostname = '', peer = '', learner]) => ({
      id,
      hostname,
      address: new URL(peer).hostname.replace(/^\[|\]$/g, ''),
      learner: learner === 'true',
    }));
    // talosctl exits with 0 when the node answers with an error.
    if (members.length === 0) throw new TalosError(`etcd members on ${this.at.address}`, 'etcd lists no members');
    return members;
  }

  /** Each call issues a new certificate, and changes nothing on the node. */
  issueKubeconfig(): Promise<string> {
    return this.call(['kubeconfig', '-']);
  }
}
