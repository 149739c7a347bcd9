// Only the pool, since undici's index also loads fetch, WebSocket and more, which takes a fifth of a short run.
import type { Dispatcher, Pool as PoolType } from 'undici';
import request from 'undici/lib/api/api-request.js';
import Pool from 'undici/lib/dispatcher/pool.js';

export function openPool(origin: string, options: PoolType.Options): Dispatcher {
  return Object.assign(new Pool(origin, options), { request });
}
