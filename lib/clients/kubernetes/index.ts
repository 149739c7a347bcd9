export {
  type KubernetesAccess,
  KubernetesError,
  type KubernetesReader,
  type KubernetesWriter,
  kubernetesReader,
  kubernetesWriter,
} from './api.ts';
export { drain } from './drain.ts';
export { parseKubeconfig } from './kubeconfig.ts';
export { cordon, deleteNode, getNode, type KubernetesNode, listNodes, patchNode, uncordon } from './nodes.ts';
