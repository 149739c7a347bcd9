// What ichor reads from a Talos node, apart from how it is asked. Configs and every write are talosctl's.

import type { MachineConfig } from './config.ts';
import type { Login } from './credentials.ts';

export interface NodeAddress {
  /** What is dialled. */
  address: string;
  /** What the node knows itself by, where that differs: a fixed address behind a floating one, or a peer's. */
  internal?: string;
}

export interface Route {
  readonly at: NodeAddress;
  /** Without one the maintenance API is asked, which authenticates nobody. */
  readonly login: Login | undefined;
}

export interface MachineStatus {
  stage: string;
  /** Talos reports `ready` in stages where it checks nothing, so this also demands the stage `running`. */
  ready: boolean;
  unmet: { name: string; reason?: string }[];
}

export interface Disk {
  dev_path: string;
  size?: number;
  cdrom: boolean;
  readonly: boolean;
  symlinks?: string[] | null;
}

export interface Link {
  /** Its name, and any alias. */
  names: string[];
  /** In lower case: the one that it uses, and the one that it was made with. */
  macs: string[];
  /** Not a VLAN, bridge or bond. */
  physical: boolean;
}

export interface EtcdMember {
  /** 64 bits, in hex. */
  id: string;
  hostname: string;
  address: string;
  learner: boolean;
}

/** The kubelet, or a static pod of the control plane. */
export interface Component {
  /** Such as `kubelet` or `kube-apiserver`. */
  name: string;
  /** As JSON, what Talos has made of the config for it. A pod's includes its config version. */
  spec: string;
  /** Differs whenever it has been started anew. */
  instance: string | undefined;
  healthy: boolean;
  /** It is known to have been started before `spec` was made. */
  outdated: boolean;
}

/** Reads one node. Every read has a deadline, and throws TalosError if the node does not give it. */
export interface TalosApi extends Route {
  /** Another node, reached through this control plane. */
  forwardTo(internal: string): TalosApi;

  /** Makes the next read open a new connection. One that is open outlives a firewall, and a change of authority. */
  hangUp(): Promise<void>;

  status(): Promise<MachineStatus>;
  /** Settles when the status may no longer be this one, as when the node goes away, and at the latest in so long. */
  statusChange(seen: MachineStatus, timeoutMs: number): Promise<void>;
  config(): Promise<MachineConfig>;
  /** The config that its next boot will have. */
  savedConfig(): Promise<MachineConfig>;
  version(): Promise<string>;
  /** The Image Factory's id for what is running, or undefined for another image. */
  schematic(): Promise<string | undefined>;
  extensions(): Promise<{ name: string; version: string }[]>;
  platform(): Promise<string>;
  /** Whether its firmware boots only what is signed. */
  secureBoot(): Promise<boolean>;
  /** The name that it has, whether from its config, DHCP or its platform. */
  hostname(): Promise<string>;
  disks(): Promise<Disk[]>;
  links(): Promise<Link[]>;
  /** Without prefix lengths. */
  addresses(): Promise<string[]>;
  /** In lower case. */
  macs(): Promise<string[]>;
  components(): Promise<Component[]>;
  /** On a control plane: the Kubernetes objects that its config asks for, by the id of their manifest. */
  manifests(): Promise<Map<string, unknown[]>>;
  /** Never from a cache. */
  bootId(): Promise<string>;

  /** The test that Talos itself makes before a bootstrap. It works without quorum, and throws rather than guess. */
  hasEtcdData(): Promise<boolean>;
  /** Throws while the node does not have the service yet. */
  etcdIsHealthy(): Promise<boolean>;
  /** Needs a leader, and is never empty. */
  etcdMembers(): Promise<EtcdMember[]>;

  /** Each call issues a new certificate, and changes nothing on the node. */
  issueKubeconfig(): Promise<string>;
}
