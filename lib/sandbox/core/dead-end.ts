import { createServer } from 'node:http';
import type { Core } from './index.ts';

export const PROXY_VARIABLES = ['http_proxy', 'https_proxy', 'all_proxy', 'no_proxy'].flatMap((name) => [
  name,
  name.toUpperCase(),
]);

const REFUSAL = 'The sandbox reaches nothing outside itself';

/** The proxy that a run's programs are given. It refuses everything, and they go round it for loopback alone. */
export async function startDeadEnd(core: Core): Promise<void> {
  const server = createServer((_, response) => response.writeHead(403, REFUSAL).end(`${REFUSAL}.\n`));
  server.on('connect', (_, socket) => socket.on('error', () => {}).end(`HTTP/1.1 403 ${REFUSAL}\r\n\r\n`));
  const url = `http://127.0.0.1:${await core.listen('dead-end', server)}`;
  const env = PROXY_VARIABLES.map((name) => [name, /^no/i.test(name) ? '127.0.0.1,localhost,::1' : url]);
  core.announce({ env: Object.fromEntries(env) });
}
