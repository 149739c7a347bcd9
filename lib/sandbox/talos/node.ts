import { createHash } from 'node:crypto';
import { EventEmitter } from 'node:events';
import type { Duplex } from 'node:stream';
import type { Vars } from '../../common/values.ts';
import type { Identity } from '../core/index.ts';
import type { Catalogue, TalosMedium } from '../factory/catalogue.ts';
import type { Platform } from '../guests/platform.ts';
import { type Address, type Machine, withoutPrefix } from '../guests/system.ts';
import type { ClusterData } from '../kubernetes/cluster.ts';
import type { Drive, Hardware } from '../types.ts';
import { authoritiesOf, type MachineConfig, minorOf, parseConfig } from './config.ts';
import type { Etcd, EtcdData } from './etcd.ts';
import { chosenAddress, type Link, linksOf, ownAddresses } from './links.ts';

export type Step =
  | 'booted'
  | 'installed'
  | 'etcdPulled'
  | 'etcdStarted'
  | 'apiServerStarted'
  | 'kubeletSettled'
  | 'componentsRestarted'
  | 'componentsStarted'
  | 'tryExpired'
  | 'stopped'
  | 'unmounted';

/** Why a node is going down, and what it does then. */
export type Ending =
  | { stage: 'rebooting'; powerCycle: boolean; failure?: string }
  | { stage: 'shutting down' }
  | { stage: 'upgrading'; image: TalosMedium; powerCycle: boolean }
  | { stage: 'resetting'; reboot: boolean; labels: string[]; disks: string[] };

export type ComponentName = 'kubelet' | 'kube-apiserver' | 'kube-controller-manager' | 'kube-scheduler';

/** The kubelet or a static pod, as Talos last rendered it from the config. */
export interface Component {
  spec: Vars;
  /** Why it cannot run like this. */
  fault?: string;
  /** Counts the renderings of this boot. */
  version: number;
  renderedAt: number;
  /** The rendering that was last started. */
  instance?: { id: string; version: number; upAt: number; fault?: string };
}

/** What a node loses when it restarts. */
export interface Memory {
  image: TalosMedium;
  bootId: string;
  /** The content id of the disk that it booted from. Unset on an ISO. */
  systemDisk?: string;
  phase: 'starting' | 'maintenance' | 'installing' | 'up' | 'stopped' | 'halted';
  /** When each step that is under way will end. */
  due: Partial<Record<Step, number>>;
  config?: string;
  /** The config that comes back when a try runs out. */
  untried?: string;
  /** The authority that signed a worker's certificate, by way of a control plane. */
  issuer?: Identity;
  /** The authorities that this control plane accepted then, and those that the worker's own config named. */
  trust?: { accepted: string[]; asked: string };
  /** When its API's certificate was first asked for, by its own clock. */
  certifiedAt?: number;
  /** A config has been saved during this boot. */
  hasSaved?: boolean;
  /** The installers that it has pulled. */
  pulled?: string[];
  /** Every service has been up. */
  started?: boolean;
  /** A bootstrap request that etcd has not acted on yet. */
  bootstrap?: { restore?: ClusterData };
  /** Base64. */
  uploadedSnapshot?: string;
  etcd?: 'running' | 'left';
  /** The boot ids of the members of etcd to which it has a stream open. */
  etcdStreams?: string[];
  /** It reaches no other control plane. */
  isolated?: boolean;
  components?: Partial<Record<ComponentName, Component>>;
  /** The config that the components were last rendered from. */
  renderedFrom?: string;
  apiServer?: boolean;
  kubelet?: { cluster: string; name: string; settled: boolean; instance?: string };
  ending?: Ending;
  actorId?: string;
}

/** What a node keeps on its system disk. */
interface Files {
  /** On the STATE partition. */
  'talos.config': string;
  /** On EPHEMERAL. */
  'talos.etcd': EtcdData;
  /** The firmware enrolled Talos's keys as the ISO booted. */
  'talos.secureboot': true;
}

/** What a node, its services and its API need of the system that plays it. */
export interface TalosSystem {
  readonly platform: Platform;
  readonly catalogue: Catalogue;
  readonly etcd: Etcd<TalosNode>;
  readonly signals: EventEmitter;
  nodeOn(machine: Machine): TalosNode | undefined;
  configured(): TalosNode[];
  addresses(machine: Machine): Address[];
  save(node: TalosNode): void;
  arm(node: TalosNode, step: Step): void;
  refresh(): void;
  isClockSynced(node: TalosNode): boolean;
  clockLeadMs(node: TalosNode): number;
  takeUpgradeFailure(node: TalosNode): boolean;
}

/** One boot of one machine. */
export class TalosNode {
  /** `closing` when the API goes away, `task` as one starts, `failure` when a sequence fails, `api server restarted`. */
  readonly signals = new EventEmitter().setMaxListeners(0);
  private parsed?: MachineConfig;
  private wiring?: { hardware: Hardware; config: MachineConfig | undefined; links: Link[] };

  constructor(
    readonly talos: TalosSystem,
    readonly machine: Machine,
    readonly memory: Memory,
  ) {}

  get config(): MachineConfig | undefined {
    const text = this.memory.config;
    if (this.parsed?.text !== text) this.parsed = text === undefined ? undefined : parseConfig(text);
    return this.parsed;
  }

  /** For code that only runs on configured nodes. */
  get settings(): MachineConfig {
    if (!this.config) throw new Error('the node has no config');
    return this.config;
  }

  get isControlPlane(): boolean {
    return this.config?.machine.type === 'controlplane';
  }

  /** Configured, alive and on the network. */
  get isUp(): boolean {
    return (
      this.memory.phase === 'up' &&
      this.talos.platform.machines.conditionOf(this.machine) === 'well' &&
      this.machine.hardware.nics.some(({ connected }) => connected) &&
      this.addresses.length > 0
    );
  }

  /** With mutual TLS. From 1.13 on, a control plane does so while it installs. */
  get servesApi(): boolean {
    const { phase } = this.memory;
    return this.issuer !== undefined && (phase === 'up' || (phase === 'installing' && this.minor >= 13));
  }

  /** What signs its API's certificate. A worker has none until it has met a control plane. */
  get issuer(): Identity | undefined {
    return this.isControlPlane ? this.settings.machine.ca : this.memory.issuer;
  }

  /** The authorities whose certificates its API takes from clients. */
  get trusted(): string[] {
    if (this.isControlPlane) return authoritiesOf(this.settings.machine);
    return this.memory.trust?.accepted ?? (this.issuer ? [this.issuer.cert] : []);
  }

  get minor(): number {
    return minorOf(this.memory.image.version);
  }

  get enforcesSecureBoot(): boolean {
    return this.memory.systemDisk ? this.read('talos.secureboot') === true : this.memory.image.secureBoot;
  }

  get systemDrive(): Drive | undefined {
    return this.machine.hardware.drives.find(({ contentId }) => contentId === this.memory.systemDisk);
  }

  get extensions(): string[] {
    const names = this.talos.catalogue.get(this.memory.image.schematic)?.extensions ?? [];
    return names.map((name) => name.replace('siderolabs/', ''));
  }

  get links(): Link[] {
    const [{ hardware }, { config }] = [this.machine, this];
    if (this.wiring?.hardware !== hardware || this.wiring.config !== config) {
      this.wiring = { hardware, config, links: linksOf(hardware, this.memory.image.platform, config) };
    }
    return this.wiring.links;
  }

  /** Without the VIP. */
  get addresses(): Address[] {
    return ownAddresses(this.links, this.memory.image.platform, this.talos.platform.leases, this.config);
  }

  get address(): string {
    return chosenAddress(this.addresses, this.config?.cluster.etcd.advertisedSubnets ?? []);
  }

  get kubeletAddress(): string {
    return chosenAddress(this.addresses, this.settings.machine.kubelet.nodeIP.validSubnets);
  }

  private get givenName(): string | undefined {
    return this.config?.ofKind('HostnameConfig')[0]?.hostname ?? this.config?.machine.network.hostname;
  }

  /** What Kubernetes knows it by. */
  get nodeName(): string {
    const name = (this.config?.machine.kubelet.registerWithFQDN && this.givenName) || this.hostname;
    return name
      .toLowerCase()
      .replaceAll('_', '-')
      .replace(/[^a-z\d.-]/g, '')
      .replace(/^[.-]+|[.-]+$/g, '');
  }

  get hostname(): string {
    const { name, uuid, cloudInit } = this.machine.hardware;
    if (this.givenName) return this.givenName.replace(/\..*/, '');
    if (cloudInit && this.memory.image.platform !== 'metal') return name;
    if (!this.config) return `talos-${this.address.replaceAll('.', '-')}`;
    return createHash('sha256')
      .update(uuid)
      .digest('hex')
      .replace(/(...)(...).*/, 'talos-$1-$2');
  }

  /** What it knows itself by. */
  get names(): string[] {
    const { machines } = this.talos.platform;
    return [this.hostname, ...machines.addressesOf(this.machine).map(({ cidr }) => withoutPrefix(cidr))];
  }

  read<Name extends keyof Files>(name: Name): Files[Name] | undefined {
    return this.memory.systemDisk ? this.talos.platform.disks.read(this.memory.systemDisk, name) : undefined;
  }

  write<Name extends keyof Files>(name: Name, value: Files[Name] | undefined): void {
    if (this.memory.systemDisk) this.talos.platform.disks.write(this.memory.systemDisk, name, value);
  }

  remember(changes: Partial<Memory>): void {
    Object.assign(this.memory, changes);
    this.talos.save(this);
  }

  /** Leaves a step that is under way as it is. */
  begin(step: Step, ms: number): void {
    if (this.memory.due[step] !== undefined) return;
    this.remember({ due: { ...this.memory.due, [step]: Date.now() + ms } });
    this.talos.arm(this, step);
  }

  cancel(step: Step): void {
    const { [step]: cancelled, ...due } = this.memory.due;
    if (cancelled !== undefined) this.remember({ due });
  }

  /** Ends a connection with this boot's services. The hypervisor's hang-up comes only with the power. */
  onClosing(socket: Duplex, close: () => void): void {
    this.signals.once('closing', close);
    socket.once('close', () => this.signals.off('closing', close));
  }

  record(event: string, details?: object): void {
    this.talos.platform.history.record(event, this.machine.hardware.name, details);
  }
}
