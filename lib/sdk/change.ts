export type Risk = 'safe' | 'restart' | 'adopt' | 'destroy';

/** One difference between what is wanted and what is there. */
export interface Change {
  action: 'create' | 'update' | 'delete';
  resource: string;
  field?: string;
  /** Plain data, in which UNKNOWN may stand. Never a secret. */
  from?: unknown;
  to?: unknown;
  risk: Risk;
  /** The machine that goes down. A `delete` with no `field` deletes it. Guards run around either. */
  machine?: string;
  /** The machine is stopped rather than restarted. */
  staysDown?: boolean;
  /** With the risk `restart`: the machine keeps running, but the change may cut it off, so it is guarded alike. */
  inPlace?: boolean;
  /** @internal The risk that a safe change has on a machine that some task guards, such as a node of a cluster. */
  ifGuarded?: { risk: 'restart' | 'destroy'; machine: string; inPlace?: false; staysDown?: true };
  /** @internal With the risk `safe`: `machine` is moved as it runs. It takes its turn and is watched, with no drain. */
  live?: boolean;
  /** @internal The machine that is deleted is said to be gone already, so its guards refuse if it answers. */
  lost?: boolean;
  /** Consent must name `machine`, as it must to delete one. */
  byName?: boolean;
  /** Why this run cannot make the change, whatever is allowed. It is held. */
  obstacle?: string;
  /** A few words for the reader, such as when the guest will see the change. */
  note?: string;
  /** Long text before and after, without secrets, for `--diff`. */
  diff?: { before: string; after: string };
}

export function deletesMachine(change: Change): boolean {
  return change.action === 'delete' && change.machine !== undefined && change.field === undefined;
}

export function createsResource(change: Change): boolean {
  return change.action === 'create' && change.field === undefined;
}

/** Equal for two changes to the same thing at the same risk, whatever their values. */
export function changeKey(change: Change): string {
  return JSON.stringify([change.action, change.resource, change.field, change.risk]);
}
