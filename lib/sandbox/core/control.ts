import { createServer, type IncomingMessage, type Server } from 'node:http';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { messageOf } from '../../common/errors.ts';

type Handler = (input: unknown) => unknown;

/** The loopback API through which tests inject faults and look at the sandbox from its own side. JSON in, JSON out. */
export class Control {
  private readonly routes = new Map<string, Handler>();
  readonly server: Server;

  /** `key` starts every path, so that only someone who can read sandbox.json can call it. */
  constructor(private readonly key: string) {
    this.server = createServer(async (request, response) => {
      const [status, body] = await this.answer(request);
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body ?? null));
    });
  }

  /** A view, such as `/proxmox/volumes`. */
  get(path: string, handler: () => unknown): void {
    this.routes.set(`GET /${this.key}${path}`, handler);
  }

  post<Input>(path: string, input: z.ZodType<Input>, handler: (input: Input) => unknown): void {
    this.routes.set(`POST /${this.key}${path}`, (body) => handler(input.parse(body)));
  }

  private async answer(request: IncomingMessage): Promise<[number, unknown]> {
    const handler = this.routes.get(`${request.method} ${request.url}`);
    if (!handler) return [404, { error: 'no such route' }];
    try {
      return [200, await handler(JSON.parse((await text(request)) || '{}'))];
    } catch (error) {
      return [400, { error: error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error) }];
    }
  }
}
