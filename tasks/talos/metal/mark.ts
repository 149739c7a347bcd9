import type { KubernetesNode } from '../../../lib/clients/kubernetes/index.ts';

/** A machine that no platform lists is known by this annotation of its Node. Its config keeps it there. */
const MARK = 'ichor/machine';

export const MARK_PATCH = { machine: { nodeAnnotations: { [MARK]: 'metal' } } };

export const isMetal = ({ annotations }: KubernetesNode): boolean => annotations[MARK] === 'metal';
