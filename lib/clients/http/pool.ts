import { setFlagsFromString } from 'node:v8';
// Only the pool, since undici's index also loads fetch, WebSocket and more, which takes a fifth of a short run.
import type { buildConnector, Dispatcher, Pool as PoolType } from 'undici';
import request from 'undici/lib/api/api-request.js';
import Pool from 'undici/lib/dispatcher/pool.js';

let isFlagSet = false;

/**
 * undici's parser is WebAssembly, and optimising it costs a short run a sixth of its time. This waits for the first
 * connection, since after any change of V8's flags Node compiles its own modules without their saved bytecode.
 */
function keepParserUnoptimised(): void {
  if (!isFlagSet) setFlagsFromString('--no-wasm-dynamic-tiering --no-wasm-tier-up');
  isFlagSet = true;
}

export function openPool(
  origin: string,
  options: PoolType.Options & { connect: buildConnector.connector },
): Dispatcher {
  const connect: buildConnector.connector = (target, done) =>
    options.connect(target, (...outcome) => {
      keepParserUnoptimised();
      done(...outcome);
    });
  return Object.assign(new Pool(origin, { ...options, connect }), { request });
}
