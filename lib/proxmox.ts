// `ichor/proxmox`: the Proxmox API for users' tasks. The client itself is loaded when a task first connects.
import type * as z from 'zod';
import type { Params } from './clients/proxmox/wire.ts';
import type { ReadContext, WriteContext } from './sdk/index.ts';

export { apiPath, looseFlag, looseNumber, looseText, wordList } from './clients/proxmox/wire.ts';

type WriteMethod = 'POST' | 'PUT' | 'DELETE';

/** Paths are below /api2/json. A refusal is thrown as an IchorError. */
export interface ProxmoxReader {
  /** Gives the reply's `data`, checked against the schema. Hosts that ask the same share one request. */
  get<T>(path: string, schema: z.ZodType<T>, query?: Params): Promise<T>;
}

/** A write is sent again only when it is known to have had no effect. */
export interface ProxmoxWriter extends ProxmoxReader {
  /** Gives the reply's `data`. */
  write(method: WriteMethod, path: string, params?: Params): Promise<unknown>;
  /** Writes, and if that starts a Proxmox task, waits for it to succeed: by default for ten minutes. */
  runTask(
    method: WriteMethod,
    path: string,
    params: Params,
    options: { what: string; timeoutMs?: number },
  ): Promise<void>;
}

/** Reads as the token that `ensure-token` has put to use, or until there is one, with the login that was given. */
export async function proxmoxReader(ctx: ReadContext): Promise<ProxmoxReader> {
  const pve = await (await import('./clients/proxmox/connect.ts')).proxmoxReader(ctx);
  return { get: pve.get.bind(pve) };
}

/** Takes only the context of a step that changes things, which a dry run never makes. */
export async function proxmoxWriter(ctx: WriteContext): Promise<ProxmoxWriter> {
  const pve = await (await import('./clients/proxmox/connect.ts')).proxmoxWriter(ctx);
  return { get: pve.get.bind(pve), write: pve.write.bind(pve), runTask: pve.runTask.bind(pve) };
}
