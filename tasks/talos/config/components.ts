import { MAIN, MachineConfig, toYaml } from '../../../lib/clients/talos/index.ts';
import { isMapping } from '../../../lib/common/values.ts';
import type { ReadContext } from '../../../lib/sdk/index.ts';

/** Where a config names the image of each part of Kubernetes, by the word that `upgrade-k8s` has for it. */
const SECTIONS = {
  apiserver: ['cluster', 'apiServer'],
  'controller-manager': ['cluster', 'controllerManager'],
  scheduler: ['cluster', 'scheduler'],
  proxy: ['cluster', 'proxy'],
  kubelet: ['machine', 'kubelet'],
} as const;

/** Where Talos 1.14 may have them instead. */
export const COMPONENT_DOCUMENTS: Record<string, string> = {
  apiserver: 'KubeAPIServerConfig',
  'controller-manager': 'KubeControllerManagerConfig',
  scheduler: 'KubeSchedulerConfig',
  proxy: 'KubeProxyConfig',
  kubelet: 'KubeletConfig',
};

/** The field of the config that a program such as `kube-apiserver` has its settings in. */
export function sectionOf(program: string): string | undefined {
  return Object.entries(SECTIONS)
    .find(([name]) => program.endsWith(name))?.[1]
    .join('.');
}

const TAGGED = /^([^@]+):(v1\.\d+\.\d+(?:-(?:alpha|beta|rc)\.\d+)?)([^/]*)$/;

export interface Component {
  name: string;
  section: readonly [string, string];
  repository: string;
  version: string;
  /** What follows the version, such as -slim or a digest. */
  suffix: string;
}

export function componentsOf(config: MachineConfig): Component[] {
  return Object.entries(SECTIONS).flatMap(([name, section]) => {
    const image = config.textAt(`${section.join('.')}.image`) ?? config.textAt('image', COMPONENT_DOCUMENTS[name]);
    const [, repository, version, suffix = ''] = TAGGED.exec(image ?? '') ?? [];
    return repository && version ? [{ name, section, repository, version, suffix }] : [];
  });
}

/** The API server's version on a control plane, and the kubelet's on a worker. */
export function kubernetesVersionOf(config: MachineConfig): string | undefined {
  return componentsOf(config)[0]?.version;
}

/**
 * `wanted` with the version that each component has in `running`. They differ among themselves after an upgrade that
 * stopped halfway, and a config would move them all at once, in no order and with no check.
 */
export function keepVersions(ctx: ReadContext, wanted: MachineConfig, running: MachineConfig): MachineConfig {
  const current = componentsOf(running);
  const documents = structuredClone(wanted.documents);
  let retagged = false;
  for (const { name, section, repository, version, suffix } of componentsOf(wanted)) {
    const kept = current.find((component) => component.name === name)?.version ?? version;
    const parent = documents.get(MAIN)?.[section[0]];
    const settings = isMapping(parent) ? parent[section[1]] : undefined;
    if (kept === version || !isMapping(settings) || !settings.image) continue;
    settings.image = `${repository}:${kept}${suffix}`;
    retagged = true;
  }
  return retagged ? new MachineConfig(ctx, toYaml([...documents.values()])) : wanted;
}
