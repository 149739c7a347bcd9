import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { timerMs } from '../../common/timers.ts';
import type { Table } from '../core/index.ts';
import { Catalogue } from '../factory/catalogue.ts';
import type { Platform } from '../guests/platform.ts';
import type { Address, Listener, Machine, OperatingSystem } from '../guests/system.ts';
import type { Drive, Hardware, Medium } from '../types.ts';
import { renderComponents } from './components.ts';
import { admitsController } from './contact.ts';
import { serveControl } from './control.ts';
import { Etcd } from './etcd.ts';
import { PORTS } from './firewall.ts';
import { drain, isDrained, registrationOf, runsApiServer, servesKubernetes, versionOf } from './kubelet.ts';
import { delay, STEPS } from './lifecycle.ts';
import { sharedAddresses } from './links.ts';
import { type Memory, type Step, TalosNode, type TalosSystem } from './node.ts';
import { runServices } from './services.ts';
import { machineStatus, servicesOf } from './status.ts';
import { serveKubernetesUpgrades } from './upgrade-k8s.ts';
import { volumesOf } from './volumes.ts';

const BEFORE_X86_64_V2 =
  /^(|kvm(32|64)|qemu(32|64)|486|pentium\d?|athlon|phenom|core2?duo|Conroe|Penryn|Opteron_G[1-3])$/;

const DRAIN_SECONDS = 300;

/** Services that take a connection, and speak none of their protocol. */
const MUTE_PORTS: Record<number, string> = {
  [PORTS.etcdClients]: 'etcd',
  [PORTS.etcdPeers]: 'etcd',
  [PORTS.kubelet]: 'kubelet',
  [PORTS.trustd]: 'trustd',
};

/** Plays every guest that booted Talos. */
export class Talos implements OperatingSystem, TalosSystem {
  readonly catalogue: Catalogue;
  readonly etcd: Etcd<TalosNode>;
  /** Misfortunes that a test asked for: `upgrade NAME`, `clock NAME`, and `lead NAME` in seconds. */
  private readonly misfortunes: Table<true | number>;
  /** Emits `change` whenever any node's state may have changed. */
  readonly signals = new EventEmitter().setMaxListeners(0);
  private readonly memories: Table<Memory>;
  private readonly nodes = new Map<string, TalosNode>();

  constructor(readonly platform: Platform) {
    const slice = platform.core.state.slice('talos', 1);
    this.catalogue = new Catalogue(platform.core);
    this.etcd = new Etcd(this, slice.table('etcd'));
    this.misfortunes = slice.table('misfortunes');
    this.memories = slice.table('memories');
    for (const machine of platform.machines.all()) {
      const memory = machine.os === 'talos' && this.memories.get(machine.hardware.id);
      if (memory) this.wake(machine, memory);
    }
    platform.kubernetes.onCniInstalled(() => this.refresh());
    platform.core.onClose(() => this.nodes.clear());
    serveControl(this, this.misfortunes);
    serveKubernetesUpgrades(this);
    // State that an earlier release saved has no components.
    for (const node of this.configured()) renderComponents(node);
  }

  nodeOn(machine: Machine): TalosNode | undefined {
    return this.nodes.get(machine.hardware.id);
  }

  configured(): TalosNode[] {
    return [...this.nodes.values()].filter(({ memory }) => memory.phase === 'up');
  }

  save(node: TalosNode): void {
    if (this.nodeOn(node.machine) === node) this.memories.set(node.machine.hardware.id, node.memory);
  }

  /** Sets the timer of a step that is under way. A machine that hangs or is dead makes no progress. */
  arm(node: TalosNode, step: Step): void {
    const due = node.memory.due[step] ?? 0;
    const finish = (): void => {
      if (this.nodeOn(node.machine) !== node || node.memory.due[step] !== due) return;
      if (this.platform.machines.conditionOf(node.machine) !== 'well') {
        setTimeout(finish, 200).unref();
        return;
      }
      node.cancel(step);
      STEPS[step](node);
      this.refresh();
    };
    setTimeout(finish, timerMs(due - Date.now())).unref();
  }

  isClockSynced(node: TalosNode): boolean {
    return !this.misfortunes.has(`clock ${node.machine.hardware.name}`);
  }

  clockLeadMs({ machine }: TalosNode): number {
    return 1000 * Number(this.misfortunes.get(`lead ${machine.hardware.name}`) ?? 0);
  }

  takeUpgradeFailure(node: TalosNode): boolean {
    const key = [`upgrade ${node.machine.hardware.name}`, 'upgrade *'].find((each) => this.misfortunes.has(each));
    if (key) this.misfortunes.delete(key);
    return key !== undefined;
  }

  refusal({ cpuType, memoryMiB, preEnrolledKeys }: Hardware): string | undefined {
    if (preEnrolledKeys) return 'Secure Boot with pre-enrolled keys refuses the Talos boot loader';
    if (BEFORE_X86_64_V2.test(cpuType)) return `boot loop: Talos needs an x86-64-v2 CPU, not ${cpuType || 'kvm64'}`;
    return memoryMiB < 1024 ? 'out of memory: Talos needs 1 GiB' : undefined;
  }

  boot(machine: Machine, drive: Drive, image: Medium): void {
    if (image.os !== 'talos') return;
    const systemDisk = drive.cdrom ? undefined : drive.contentId;
    const node = this.wake(machine, { image, systemDisk, bootId: randomUUID(), phase: 'starting', due: {} });
    node.begin('booted', delay(node, node.read('talos.config') ? 'talosReboot' : 'talosBoot'));
  }

  halt(machine: Machine): void {
    this.nodeOn(machine)?.signals.emit('closing');
    this.nodes.delete(machine.hardware.id);
    this.memories.delete(machine.hardware.id);
    this.refresh();
  }

  /** The power button neither drains nor asks etcd. A shutdown by the agent drains first, for five minutes at most. */
  async shutDown(machine: Machine): Promise<boolean> {
    const node = this.nodeOn(machine);
    if (!node || node.memory.phase === 'halted') return false;
    node.record('power-button', { drained: isDrained(node) });
    if (machine.hardware.agentPort && this.agentRuns(machine) && node.isUp) {
      drain(node);
      const isBlocked = registrationOf(node)?.cluster.blocksDrain(node.nodeName);
      if (isBlocked) await this.platform.core.timing.wait('shutdownSecond', DRAIN_SECONDS);
      if (this.nodeOn(machine) !== node) return false;
    }
    node.signals.emit('closing');
    node.remember({ phase: 'stopped', due: {}, ending: { stage: 'shutting down' } });
    // The caller cuts the power before this is due, unless the sandbox is restarted meanwhile.
    node.begin('unmounted', delay(node, 'guestShutdown') + 1000);
    this.refresh();
    await this.platform.core.timing.wait('guestShutdown');
    return true;
  }

  refresh(): void {
    runServices(this);
    this.signals.emit('change');
  }

  addresses(machine: Machine): Address[] {
    const node = this.nodeOn(machine);
    if (!node || ['starting', 'halted'].includes(node.memory.phase)) return [];
    // The kernel lists the VIP first as readily as last.
    return [...this.electedAddresses(node), ...node.addresses];
  }

  agentRuns(machine: Machine): boolean {
    const node = this.nodeOn(machine);
    return (
      ['maintenance', 'up'].includes(node?.memory.phase ?? '') && Boolean(node?.extensions.includes('qemu-guest-agent'))
    );
  }

  listener(machine: Machine, port: number, address: string): Listener | undefined {
    const node = this.nodeOn(machine);
    if (!node || !admitsController(node, port, address)) return undefined;
    const { phase } = node.memory;
    if (port === PORTS.apid && (phase === 'maintenance' || node.servesApi)) {
      return async (socket) => (await import('./api/server.ts')).serve(node, address, socket);
    }
    const service = MUTE_PORTS[port];
    if (service) {
      const listens = phase === 'up' && servicesOf(node).some(({ id, state }) => id === service && state === 'Running');
      return listens ? (socket) => void socket.end() : undefined;
    }
    const clusterId = node.read('talos.etcd')?.cluster;
    if (port !== PORTS.apiServer || phase !== 'up' || !runsApiServer(node) || !clusterId) return undefined;
    const { ca, acceptedCAs, apiServer, controlPlane } = node.settings.cluster;
    const apiServerListener = this.platform.kubernetes.listener({
      clusterId,
      authority: ca,
      accepted: acceptedCAs,
      names: [
        ...node.names,
        ...apiServer.certSANs,
        new URL(controlPlane.endpoint).hostname.replace(/^\[|\]$/g, ''),
        'localhost',
        '127.0.0.1',
      ],
      version: versionOf(node, apiServer.image),
      isAvailable: () => servesKubernetes(node),
    });
    return (socket) => {
      // A connection that outlived a reboot would be answered for the boot before it.
      node.onClosing(socket, () => socket.destroy());
      const onRestart = (): void => void socket.destroy();
      node.signals.once('api server restarted', onRestart);
      socket.once('close', () => node.signals.off('api server restarted', onRestart));
      return apiServerListener(socket);
    };
  }

  isIsolated(machine: Machine): boolean {
    return this.nodeOn(machine)?.memory.isolated ?? false;
  }

  describe(machine: Machine): object {
    const node = this.nodeOn(machine);
    if (!node) return {};
    const { image, phase, bootId } = node.memory;
    const { stage, status } = machineStatus(node);
    const { version, schematic, platform } = image;
    const mounts = volumesOf(node).map(({ mountpoint, device }) => ({ mountpoint, slot: device?.drive.slot }));
    return {
      ...{ phase, stage, ready: status.ready, hostname: node.hostname, bootId, systemDisk: node.systemDrive?.slot },
      ...{ version, schematic, platform, extensions: node.extensions, mounts },
      secureBoot: node.enforcesSecureBoot,
      links: this.addresses(machine).map(({ link, cidr }) => `${link} ${cidr}`),
    };
  }

  private wake(machine: Machine, memory: Memory): TalosNode {
    const node = new TalosNode(this, machine, memory);
    this.nodes.set(machine.hardware.id, node);
    for (const step of Object.keys(memory.due)) this.arm(node, step as Step);
    return node;
  }

  /** A VIP is elected through etcd, so nobody holds it before bootstrap or without quorum. */
  private electedAddresses(node: TalosNode): Address[] {
    if (!this.etcd.isHealthy(node)) return [];
    const wantedBy = (each: TalosNode): Address[] => sharedAddresses(each.links, each.settings);
    const peers =
      this.etcd.membershipOf(node)?.cluster.members.flatMap((member) => this.etcd.nodeOf(member) ?? []) ?? [];
    const winner = (cidr: string) => peers.find((peer) => wantedBy(peer).some((address) => address.cidr === cidr));
    return wantedBy(node).filter(({ cidr }) => winner(cidr) === node);
  }
}
