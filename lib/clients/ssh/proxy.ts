import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import { messageOf } from '../../common/errors.ts';
import { endpointOf } from '../http/socket.ts';
import type { SshConnection } from './connection.ts';

export interface SshProxy {
  /** With the password that keeps this machine's other users out. */
  url: string;
  close(): void;
}

export type Forwarder = Pick<SshConnection, 'forward'>;

/** An HTTP CONNECT proxy on loopback whose connections start at the SSH server. */
export async function proxyThrough(connection: Forwarder): Promise<SshProxy> {
  const login = `ichor:${randomBytes(16).toString('hex')}`;
  const sockets = new Set<Duplex>();
  const server = createServer((_request, response) => response.writeHead(405).end());
  server.on('connect', async (request, socket, head) => {
    sockets.add(socket);
    socket.on('error', () => {}).on('close', () => sockets.delete(socket));
    if (request.headers['proxy-authorization'] !== `Basic ${Buffer.from(login).toString('base64')}`) {
      socket.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
      return;
    }
    try {
      const { host, port } = endpointOf(new URL(`http://${request.url}`));
      const channel = await connection.forward(host, port);
      socket.write('HTTP/1.1 200 Connected\r\n\r\n');
      if (head.length > 0) channel.write(head);
      pipeline(socket, channel, socket, () => channel.destroy());
    } catch (error) {
      socket.end(`HTTP/1.1 502 ${messageOf(error).replace(/[^ -~]/g, ' ')}\r\n\r\n`);
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://${login}@127.0.0.1:${(server.address() as AddressInfo).port}`,
    close(): void {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
