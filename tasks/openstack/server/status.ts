import {
  type ItemOf,
  itemPath,
  type OpenStackReader,
  type OpenStackWriter,
  servers,
} from '../../../lib/clients/openstack/index.ts';
import { IchorError, NotYet, type Vars } from '../../../lib/sdk/index.ts';
import type { ServerParams } from './params.ts';

export type Server = ItemOf<typeof servers>;

const LOOKS_FOR_REASON = 15;

/** The action that brings a server back from each way of being down. */
export const WAKING: Record<string, string> = {
  SHUTOFF: 'os-start',
  PAUSED: 'unpause',
  SUSPENDED: 'resume',
  SHELVED: 'unshelve',
  SHELVED_OFFLOADED: 'unshelve',
};

export function powerOf({ status }: Server): 'running' | 'stopped' {
  return status in WAKING ? 'stopped' : 'running';
}

/** What Nova is doing with it, if anything. */
function workOn({ status, 'OS-EXT-STS:task_state': task }: Server): string | undefined {
  return task ?? { BUILD: 'being scheduled', DELETED: 'deleting' }[status];
}

export function failureOf({ name, fault }: Server): IchorError {
  return new IchorError(`server ${name} is in ERROR: ${fault?.message.trim() || 'Nova gives no reason'}`, {
    hint: `It stays, and counts against the quota. To delete it and try again: --replace ${name} --allow destroy=${name}`,
  });
}

/** Waits until Nova has finished with it. Gives undefined if it has gone. */
export function settled(os: OpenStackReader, { name, timeout }: ServerParams, id: string): Promise<Server | undefined> {
  let looksWithoutReason = 0;
  const look = async (): Promise<Server | undefined> => {
    const server = await os.show(servers, id);
    const work = server && workOn(server);
    if (work) throw new NotYet(`it is ${work.replaceAll('_', ' ')}`);
    // Nova notes the fault a moment after the status, if it does.
    if (server?.status === 'ERROR' && !server.fault && looksWithoutReason++ < LOOKS_FOR_REASON) {
      throw new NotYet('it is in ERROR');
    }
    return server;
  };
  const hint = `See "openstack server event list ${id}", and run again.`;
  return os.ctx.waitFor(`server ${name}`, look, { timeoutMs: timeout * 1000, maxIntervalMs: 2000, hint });
}

export async function whenIdle(os: OpenStackReader, params: ServerParams, server: Server): Promise<Server | undefined> {
  // One that is stuck must still be removable.
  return workOn(server) && !os.ctx.removing ? settled(os, params, server.id) : server;
}

/** Like `settled`, for a server that must come through. */
export async function survived(os: OpenStackReader, params: ServerParams, id: string): Promise<Server> {
  const server = await settled(os, params, id);
  if (!server) throw new IchorError(`server ${params.name} was deleted meanwhile`, { hint: 'Run again.' });
  if (server.status === 'ERROR') throw failureOf(server);
  return server;
}

export async function act(os: OpenStackWriter, params: ServerParams, id: string, action: Vars): Promise<Server> {
  await os.send('compute', 'POST', itemPath(servers, id, 'action'), action);
  return survived(os, params, id);
}
