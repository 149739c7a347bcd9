import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { IchorError } from '../../sdk/index.ts';
import { endpointOf } from '../http/index.ts';
import type { Component, Disk, EtcdMember, Link, MachineStatus, NodeAddress, TalosApi } from './api.ts';
import { despiteClocks } from './clocks.ts';
import { type MachineConfig, parsedConfig } from './config.ts';
import type { Login } from './credentials.ts';
import { TalosError } from './errors.ts';
import { grpcTransport } from './grpc/transport.ts';
import type { Talosctl } from './talosctl.ts';
import { callNode, talosctlTransport } from './talosctl-transport.ts';
import type { Kind, Resource, Transport } from './transport.ts';

const statusSchema = z
  .object({
    stage: z.string(),
    status: z.object({
      ready: z.boolean().default(false),
      unmetConditions: z.array(z.object({ name: z.string(), reason: z.string().optional() })).nullish(),
    }),
  })
  .transform(
    ({ stage, status }): MachineStatus => ({
      stage,
      ready: stage === 'running' && status.ready,
      unmet: status.unmetConditions ?? [],
    }),
  );

const diskSchema = z.object({
  dev_path: z.string(),
  size: z.number().optional(),
  cdrom: z.boolean().default(false),
  readonly: z.boolean().default(false),
  symlinks: z.array(z.string()).nullish(),
});

const text = z.string();
const maybeText = text.nullish();
const linkSchema = z.object({ alias: maybeText, kind: maybeText, hardwareAddr: maybeText, permanentAddr: maybeText });
const extensionSchema = z.object({ metadata: z.object({ name: text, version: z.coerce.string() }) });
const versionSchema = z.object({ version: text });

const serviceSchema = z.object({ running: z.boolean(), healthy: z.boolean() });

const podStatusSchema = z.object({
  conditions: z.array(z.object({ type: z.string(), status: z.string() })).nullish(),
  containerStatuses: z.array(z.object({ containerID: z.string().optional() })).nullish(),
});

const CONTROL_PLANE_PODS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

/** Makes sense of what a node answers, over gRPC or through talosctl. */
export class NodeReader implements TalosApi {
  readonly #transport: Transport;

  constructor(
    private readonly talosctl: Talosctl,
    readonly at: NodeAddress,
    readonly login: Login | undefined,
  ) {
    const { ctx, proxy, reads } = talosctl;
    this.#transport = reads ? talosctlTransport(talosctl, this) : grpcTransport(ctx, this, proxy);
  }

  /** Hosts share the answer. */
  #read<T>(what: string, read: (transport: Transport) => Promise<T>): Promise<T> {
    const { ctx } = this.talosctl;
    const key = `talos ${this.at.address} ${this.at.internal} ${this.login?.id} ${what}`;
    return ctx.cached(key, () => despiteClocks(ctx, this, () => read(this.#transport)));
  }

  async #list<Spec>(schema: z.ZodType<Spec>, kind: Kind, id?: string): Promise<Resource<Spec>[]> {
    const resources = await this.#read(`${kind} ${id}`, (transport) => transport.resources(kind, id));
    return resources.map((resource) => {
      const parsed = schema.safeParse(resource.spec);
      if (parsed.success) return { ...resource, spec: parsed.data };
      throw new IchorError(`${this.at.address} gave ${kind} in a form that ichor does not know`);
    });
  }

  async #get<Spec>(schema: z.ZodType<Spec>, kind: Kind, id?: string): Promise<Spec[]> {
    return (await this.#list(schema, kind, id)).map(({ spec }) => spec);
  }

  async #getOne<Spec>(schema: z.ZodType<Spec>, kind: Kind, id?: string): Promise<Spec> {
    const [first] = await this.#get(schema, kind, id);
    if (first === undefined) throw this.#missing(kind);
    return first;
  }

  #missing(kind: Kind): TalosError {
    return new TalosError(`get ${kind} on ${this.at.address}`, 'unreachable', 'not there yet');
  }

  forwardTo(internal: string): TalosApi {
    return new NodeReader(this.talosctl, { address: this.at.address, internal }, this.login);
  }

  hangUp(): Promise<void> {
    return this.#transport.hangUp();
  }

  status(): Promise<MachineStatus> {
    return this.#getOne(statusSchema, 'machinestatus');
  }

  async statusChange(seen: MachineStatus, timeoutMs: number): Promise<void> {
    const differs = (spec: unknown): boolean => !isDeepStrictEqual(statusSchema.safeParse(spec).data, seen);
    await this.#transport.watch('machinestatus', 'machine', differs, timeoutMs).catch((error: unknown) => {
      if (!(error instanceof TalosError)) throw error;
    });
  }

  /** The first of these that the node has. */
  async #config(...ids: string[]): Promise<MachineConfig> {
    const { ctx } = this.talosctl;
    const configs = await this.#list(text, 'machineconfig');
    const [found] = ids.flatMap((wanted) => configs.filter(({ id }) => id === wanted));
    if (!found) throw this.#missing('machineconfig');
    return parsedConfig(ctx, found.spec);
  }

  config(): Promise<MachineConfig> {
    return this.#config('v1alpha1');
  }

  savedConfig(): Promise<MachineConfig> {
    return this.#config('persistent', 'v1alpha1');
  }

  async version(): Promise<string> {
    return (await this.#getOne(versionSchema, 'version')).version;
  }

  async schematic(): Promise<string | undefined> {
    return (await this.extensions()).find(({ name }) => name === 'schematic')?.version;
  }

  async extensions(): Promise<{ name: string; version: string }[]> {
    return (await this.#get(extensionSchema, 'extensions')).map(({ metadata }) => metadata);
  }

  async platform(): Promise<string> {
    return (await this.#getOne(z.object({ platform: z.string() }), 'platformmetadata')).platform;
  }

  async secureBoot(): Promise<boolean> {
    return (await this.#getOne(z.object({ secureBoot: z.boolean() }), 'securitystate')).secureBoot;
  }

  async hostname(): Promise<string> {
    return (await this.#getOne(z.object({ hostname: z.string() }), 'hostname')).hostname;
  }

  disks(): Promise<Disk[]> {
    return this.#get(diskSchema, 'disks');
  }

  async links(): Promise<Link[]> {
    return (await this.#list(linkSchema, 'links')).map(({ id, spec }) => ({
      names: [id, ...(spec.alias ? [spec.alias] : [])],
      macs: [spec.hardwareAddr, spec.permanentAddr].flatMap((mac) => (mac ? [mac.toLowerCase()] : [])),
      physical: !spec.kind,
    }));
  }

  async macs(): Promise<string[]> {
    return (await this.links()).flatMap(({ macs }) => macs);
  }

  async addresses(): Promise<string[]> {
    return (await this.#get(z.object({ address: text }), 'addresses')).map(({ address }) =>
      address.replace(/\/.*/, ''),
    );
  }

  async manifests(): Promise<Map<string, unknown[]>> {
    const manifests = await this.#list(z.array(z.unknown()).nullable(), 'manifests');
    return new Map(manifests.map(({ id, spec }) => [id, spec ?? []]));
  }

  async components(): Promise<Component[]> {
    return (await Promise.all([this.#kubelet(), this.#staticPods()])).flat();
  }

  /** Talos makes a service's resource anew each time that it starts. */
  async #kubelet(): Promise<Component[]> {
    const [specs, services] = await Promise.all([
      this.#list(z.unknown(), 'kubeletspecs'),
      this.#list(serviceSchema, 'services'),
    ]);
    const service = services.find(({ id }) => id === 'kubelet');
    return specs.map(({ version, updated, spec }) => ({
      name: 'kubelet',
      spec: JSON.stringify(spec),
      instance: service && `${service.created} ${version}`,
      healthy: Boolean(service?.spec.running && service.spec.healthy),
      outdated: service !== undefined && service.created < updated,
    }));
  }

  async #staticPods(): Promise<Component[]> {
    const pods = (await this.#list(z.unknown(), 'staticpods')).filter(({ id }) => CONTROL_PLANE_PODS.includes(id));
    const statuses = pods.length > 0 ? await this.#list(podStatusSchema, 'staticpodstatuses') : [];
    return pods.map(({ id: name, spec }) => {
      const status = statuses.find(({ id }) => id.startsWith(`kube-system/${name}-`))?.spec;
      return {
        name,
        spec: JSON.stringify(spec),
        instance: status?.containerStatuses?.[0]?.containerID,
        healthy:
          status?.conditions?.some((condition) => condition.type === 'Ready' && condition.status === 'True') ?? false,
        outdated: false,
      };
    });
  }

  async bootId(): Promise<string> {
    const read = (): Promise<string> => this.#transport.readFile('/proc/sys/kernel/random/boot_id');
    return (await despiteClocks(this.talosctl.ctx, this, read)).trim();
  }

  async hasEtcdData(): Promise<boolean> {
    const unsure = (why: string): TalosError => new TalosError(`ls on ${this.at.address}`, 'refused', why);
    // Early in a boot /var is not mounted, and looks empty. The container runtime starts after that.
    if (!(await this.#service('cri')).running) throw unsure('its disk is not mounted yet');
    try {
      const names = await this.#read('etcd data', (transport) => transport.listFolder('/var/lib/etcd'));
      if (!names.includes('.')) throw unsure('the listing is incomplete');
      return names.includes('member');
    } catch (error) {
      if (error instanceof TalosError && error.reason.includes('no such file or directory')) return false;
      throw error;
    }
  }

  #service(name: string): Promise<{ running: boolean; healthy: boolean }> {
    return this.#getOne(serviceSchema, 'services', name);
  }

  async etcdIsHealthy(): Promise<boolean> {
    const { running, healthy } = await this.#service('etcd');
    return running && healthy;
  }

  async etcdMembers(): Promise<EtcdMember[]> {
    const members = await this.#read('etcd members', (transport) => transport.etcdMembers());
    // talosctl exits with 0 when the node answers with an error.
    if (members.length === 0)
      throw new TalosError(`etcd members on ${this.at.address}`, 'refused', 'etcd lists no members');
    return members.map(({ peerUrl, ...member }) => ({ ...member, address: endpointOf(new URL(peerUrl)).host }));
  }

  issueKubeconfig(): Promise<string> {
    return despiteClocks(this.talosctl.ctx, this, () => callNode(this.talosctl, this, ['kubeconfig', '-']));
  }
}
