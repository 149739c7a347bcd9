import { recogniseAcrossCopies } from '../../common/errors.ts';
import { IchorError } from '../../sdk/index.ts';
import { type ApiCall, describeCall } from './wire.ts';

export interface Refusal {
  /** The HTTP status, or 0 if there was no answer. */
  status: number;
  reason: string;
  /** For a 400, what is wrong with each parameter. */
  errors?: Readonly<Record<string, string>>;
  /** The request is known not to have reached the API. */
  unsent?: boolean;
  /** Where the password or the token's secret came from. */
  source?: string;
}

const NODE_DOWN = 595;
/** No answer at all, or only from a proxy on the way. */
const TRANSIENT = new Set([0, 502, 503, 504, NODE_DOWN, 596, 597, 599]);

function messageFor(call: ApiCall, { status, reason, errors = {} }: Refusal, identity: string): string {
  const what = describeCall(call);
  if (status === 0) return `${what} failed: ${reason}`;
  if (status === 401) return `Proxmox rejected the credentials of ${identity}`;
  if (status === 403) return `${identity} may not ${what}: ${reason}`;
  const details = Object.entries(errors).map(([name, text]) => `${name}: ${text.trim()}`);
  return `Proxmox answered ${what} with ${status}: ${details.length > 0 ? details.join('; ') : reason}`;
}

function hintFor(
  { status, reason, source = 'the login' }: Refusal,
  identity: string,
  uncertain: boolean,
): string | undefined {
  if (uncertain) return 'The change may have been made, so it was not sent twice. Run again to finish what is left.';
  if (status === 0) return 'Check proxmox_url, and that the node is up. "ichor doctor" tests the connection.';
  if (status === 401 && identity.includes('!')) {
    return `Check the token's id and the secret in ${source}, and that neither it nor its user is expired or disabled.`;
  }
  if (status === 401) return `Check the user's name and realm, and the password in ${source}.`;
  if (status === 403) return `Add the privilege to a role that ${identity} has on that path.`;
  if (status === NODE_DOWN) return 'That node is down or cut off from its cluster. Bring it back and run again.';
  if (TRANSIENT.has(status)) return 'Proxmox is overloaded or restarting. Run again.';
  return lockHint(reason);
}

function lockHint(reason: string): string | undefined {
  if (!isLockTimeout(reason)) return undefined;
  return 'Another operation holds the lock. Let it end (see the task list in Proxmox) and run again.';
}

/** Whether the work gave up while waiting for a lock, as opposed to timing out while it held one. */
export function isLockTimeout(reason: string): boolean {
  return /can't lock file '[^']*' - got timeout|got lock request timeout/.test(reason);
}

/** Whether Proxmox failed to fork the worker of a task, which then does nothing. It is a race with tasks that end. */
export function lostItsWorker(error: unknown): boolean {
  return error instanceof ProxmoxError && error.reason.includes('got no worker upid');
}

/** A call that the API refused, or did not answer. */
export class ProxmoxError extends IchorError {
  readonly status: number;
  readonly reason: string;
  readonly errors: Readonly<Record<string, string>>;
  /** The fault was on the way, and may pass. */
  readonly transient: boolean;
  /** A write that may have been made nonetheless. */
  readonly uncertain: boolean;

  constructor(call: ApiCall, refusal: Refusal, identity: string) {
    const transient = TRANSIENT.has(refusal.status);
    const uncertain = transient && call.method !== 'GET' && refusal.status !== NODE_DOWN && !refusal.unsent;
    super(messageFor(call, refusal, identity), { hint: hintFor(refusal, identity, uncertain) });
    this.status = refusal.status;
    this.reason = refusal.reason;
    this.errors = refusal.errors ?? {};
    this.transient = transient;
    this.uncertain = uncertain;
  }
}

/** A Proxmox task that started and then failed. */
export class ProxmoxTaskError extends IchorError {
  constructor(
    what: string,
    /** The task's exit status. */
    readonly reason: string,
    /** The last lines of its log. */
    readonly log: readonly string[],
    node: string,
  ) {
    super([`${what} failed: ${reason}`, ...log.map((line) => `  ${line}`)].join('\n'), {
      hint: lockHint(reason) ?? `The whole log is in the task history of node ${node}.`,
    });
  }
}

// A connection that a user's task opened, with its own copy of this code, serves the shipped tasks too.
recogniseAcrossCopies(ProxmoxError, 'proxmox-error');
