import { IchorError } from '../../sdk/index.ts';

/** How a call failed, as far as a caller can act on it. */
export type Failure =
  /** No answer came, or the node cannot give one yet. */
  | 'unreachable'
  /** The node hung up without saying why. */
  | 'dropped'
  /** The node and the caller have different authorities. */
  | 'untrusted'
  /** The node is configured, and the caller has no credentials. */
  | 'certificate-required'
  /** A certificate has expired, or is not valid yet. */
  | 'certificate-dates'
  /** The node's certificate does not have the address that was dialled. */
  | 'certificate-name'
  /** The node, or talosctl itself, said no. */
  | 'refused';

const FAILURES: [RegExp, Failure][] = [
  [/certificate signed by unknown authority|tls: unknown certificate authority/, 'untrusted'],
  [/tls: certificate required/, 'certificate-required'],
  [/certificate is valid for/, 'certificate-name'],
  [/certificate has expired or is not yet valid|tls: expired certificate/, 'certificate-dates'],
  [/connection reset|broken pipe|\bEOF\b/, 'dropped'],
  [/code = (Unavailable|DeadlineExceeded|Canceled)|connection refused|did not finish within/, 'unreachable'],
];

/** By the words of talosctl, or of a node that passed a call on. */
export function failureIn(text: string): Failure | undefined {
  return FAILURES.find(([pattern]) => pattern.test(text))?.[1];
}

export class TalosError extends IchorError {
  constructor(
    what: string,
    readonly failure: Failure,
    /** What was said, without any wrapping. */
    readonly reason: string,
    /** When the node's certificate starts, if that is the trouble. */
    readonly validFrom?: Date,
  ) {
    const wasCutOff = failure === 'unreachable' || failure === 'dropped';
    super(`${what}: ${reason}`, {
      hint: wasCutOff ? 'Run again: the next run finds out how far this one came.' : undefined,
    });
  }
}
