import { status } from '@grpc/grpc-js';
import type { TalosNode } from '../node.ts';

/** A refusal with a gRPC code. Any other error is sent as Unknown, as Go's are. */
export class RpcError extends Error {
  constructor(
    readonly code: status,
    message: string,
  ) {
    super(message);
  }
}

export interface Time {
  seconds: string;
  nanos: number;
}

/**
 * Gives one message, or for a streaming method a list or a generator of them. `signal` fires when the client or the API
 * goes away. The request has the shape that proto.ts gives it.
 */
export type Handler = (node: TalosNode, request: never, signal: AbortSignal) => object | Promise<object>;

export const millisecondsOf = (time: Time | null): number =>
  Number(time?.seconds ?? 0) * 1000 + (time?.nanos ?? 0) / 1e6;
export const now = (): object => ({ seconds: Math.floor(Date.now() / 1000) });

export function requireControlPlane(node: TalosNode, what: string): void {
  if (!node.isControlPlane)
    throw new RpcError(status.UNIMPLEMENTED, `${what} is only available on control plane nodes`);
}
