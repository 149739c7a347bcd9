import type { Fields } from '../api/fields.ts';
import type { Gate, Route } from '../api/route.ts';
import { needs, route } from '../api/route.ts';

export const DATACENTER = 'datacenter';

/** One kind of firewall file. */
export interface Scope {
  kind: 'cluster' | 'host' | 'vm';
  path: string;
  /** Its key in the world's tables. */
  idOf(params: { node?: string; vmid?: string }): string;
  reading: { allow: Gate; anyNode?: boolean };
  writing: { allow: Gate; anyNode?: boolean };
}

export const CLUSTER: Scope = {
  kind: 'cluster',
  path: '/cluster/firewall',
  idOf: () => DATACENTER,
  reading: { allow: needs('/', 'Sys.Audit') },
  writing: { allow: needs('/', 'Sys.Modify') },
};

export const HOST: Scope = {
  kind: 'host',
  path: '/nodes/{node}/firewall',
  idOf: ({ node }) => `node ${node}`,
  reading: { allow: needs('/nodes/{node}', 'Sys.Audit') },
  writing: { allow: needs('/nodes/{node}', 'Sys.Modify') },
};

// These are not forwarded, and nothing asks whether the node or the VM exists.
export const GUEST: Scope = {
  kind: 'vm',
  path: '/nodes/{node}/qemu/{vmid}/firewall',
  idOf: ({ vmid = '' }) => vmid,
  reading: { allow: needs('/vms/{vmid}', 'VM.Audit'), anyNode: true },
  writing: { allow: needs('/vms/{vmid}', 'VM.Config.Network'), anyNode: true },
};

/** A comment is the rest of its line. */
export function asStored<Entry extends { comment?: string }>({
  comment: written,
  ...entry
}: Entry): Omit<Entry, 'comment'> {
  const comment = written?.split('\n')[0]?.trim();
  return { ...entry, ...(comment && { comment }) };
}

/** A route whose path is put together, so that its placeholders are not known to the compiler. */
export function scoped(
  method: string,
  path: string,
  rules: Scope['reading'] & { params?: Fields },
  handle: Route['handle'],
): Route {
  return { ...route(`${method} ${path}`, rules, () => undefined), handle };
}
