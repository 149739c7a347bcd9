// The kubelet and the static pods, each of which is restarted some time after its part of the config has changed.
import { createHash, randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { isMapping, type Vars } from '../../common/values.ts';
import { authoritiesOf, type MachineConfig, type Program } from './config.ts';
import { auditPolicyFault, isKubeletRendered, kubeletFault, startFault } from './faults.ts';
import type { Component, ComponentName, TalosNode } from './node.ts';

export const STATIC_PODS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const;

type Rendering = Pick<Component, 'spec' | 'fault'>;

const flagsOf = ({ extraArgs }: Program): string[] =>
  Object.entries(extraArgs).map(([name, value]) => `--${name}=${value}`);

function written({ documents: [main] }: MachineConfig, part: string, section: string): Vars {
  const parent = main?.[part];
  return isMapping(parent) && isMapping(parent[section]) ? parent[section] : {};
}

/** Each is started anew when the authorities of Kubernetes change. */
const secretsVersion = ({ cluster }: MachineConfig): string =>
  createHash('sha256').update(authoritiesOf(cluster).join()).digest('hex');

function renderKubelet({ settings, nodeName }: TalosNode): Rendering | undefined {
  if (!isKubeletRendered(settings)) return undefined;
  const { kubelet } = settings.machine;
  const { extraMounts, clusterDNS, nodeIP } = written(settings, 'machine', 'kubelet');
  const config = { clusterDNS, ...kubelet.extraConfig };
  const spec = {
    image: kubelet.image,
    args: flagsOf(kubelet),
    extraMounts,
    nodeIP,
    expectedNodename: nodeName,
    secretsVersion: secretsVersion(settings),
    config,
  };
  return { spec, fault: kubeletFault(settings) };
}

function renderPod({ settings }: TalosNode, name: (typeof STATIC_PODS)[number]): Rendering {
  const sections = {
    'kube-apiserver': 'apiServer',
    'kube-controller-manager': 'controllerManager',
    'kube-scheduler': 'scheduler',
  } as const;
  const program = settings.cluster[sections[name]];
  const { image, extraArgs, ...rest } = written(settings, 'cluster', sections[name]);
  const isApiServer = name === 'kube-apiserver';
  const issuer = isApiServer ? [`--service-account-issuer=${settings.cluster.controlPlane.endpoint}`] : [];
  const container = { name, image, command: [name, ...issuer, ...flagsOf(program)], settings: rest };
  const fault = startFault(name, program) ?? (isApiServer ? auditPolicyFault(settings) : undefined);
  return { spec: { containers: [container], secretsVersion: secretsVersion(settings) }, fault };
}

const componentsOf = ({ memory }: TalosNode): [string, Component][] => Object.entries(memory.components ?? {});

/** Renders what the config asks for. What runs meanwhile is the rendering before. */
export function renderComponents(node: TalosNode): void {
  if (node.memory.renderedFrom === node.memory.config) return;
  const isBoot = !node.memory.components;
  const components = { ...node.memory.components };
  for (const name of ['kubelet', ...(node.isControlPlane ? STATIC_PODS : [])] as const) {
    const rendering = name === 'kubelet' ? renderKubelet(node) : renderPod(node, name);
    const { version = 0, instance, spec: before } = components[name] ?? {};
    // As it is stored, without what is undefined.
    const spec: Vars | undefined = rendering && JSON.parse(JSON.stringify(rendering.spec));
    if (!spec || isDeepStrictEqual(spec, before)) continue;
    components[name] = { spec, fault: rendering?.fault, version: version + 1, renderedAt: Date.now(), instance };
  }
  node.remember({ components, renderedFrom: node.memory.config });
  if (isBoot) restartComponents(node, 0);
  else if (componentsOf(node).some(([, { version, instance }]) => version !== instance?.version))
    node.begin('componentsRestarted', node.talos.platform.core.timing.ms('talosStop'));
}

/** Only a kubelet that runs replaces a static pod. The pods outlive one that stops. */
export function restartComponents(node: TalosNode, startMs: number): void {
  const components = { ...node.memory.components };
  for (const name of ['kubelet', ...STATIC_PODS] as const) {
    const component = components[name];
    const hasKubelet = components.kubelet !== undefined && !components.kubelet.fault;
    if (!component || component.instance?.version === component.version || (name !== 'kubelet' && !hasKubelet))
      continue;
    const { version, fault } = component;
    const upAt = Date.now() + (name === 'kubelet' ? 0 : startMs);
    components[name] = { ...component, instance: { id: randomUUID(), version, upAt, fault } };
    if (name === 'kube-apiserver') node.signals.emit('api server restarted');
    if (fault) node.record('component-failed', { component: name, fault });
    else if (version > 1) node.record('component-restarted', { component: name });
  }
  node.remember({ components });
  node.cancel('componentsStarted');
  if (startMs > 0) node.begin('componentsStarted', startMs + 1);
}

export function isRunning({ memory }: TalosNode, name: ComponentName): boolean {
  const instance = memory.components?.[name]?.instance;
  return instance !== undefined && !instance.fault && instance.upAt <= Date.now();
}
