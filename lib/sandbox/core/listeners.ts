import { once } from 'node:events';
import type { AddressInfo, Server, Socket } from 'node:net';
import type { Table } from './state.ts';

/** The sandbox's servers, all on 127.0.0.1. */
export class Listeners {
  private readonly servers: Server[] = [];
  private readonly sockets = new Set<Socket>();

  constructor(private readonly ports: Table<number>) {}

  /** Takes the port that `name` had last time if it is free, so that addresses stored by clients stay right. */
  async listen(name: string, server: Server): Promise<number> {
    const bind = (port: number): Promise<unknown> => once(server.listen(port, '127.0.0.1'), 'listening');
    await bind(this.ports.get(name) ?? 0).catch(() => bind(0));
    server.on('connection', (socket: Socket) => {
      this.sockets.add(socket);
      socket.once('close', () => this.sockets.delete(socket));
    });
    this.servers.push(server);
    const { port } = server.address() as AddressInfo;
    this.ports.set(name, port);
    return port;
  }

  close(): void {
    for (const server of this.servers) server.close();
    for (const socket of this.sockets) socket.destroy();
  }
}
