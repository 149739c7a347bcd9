import { get as getHttp, type IncomingMessage } from 'node:http';
import { get as getHttps } from 'node:https';
import { Readable } from 'node:stream';
import { errorCode } from '../../../common/errors.ts';
import { isLoopback } from '../../core/loopback.ts';
import type { World } from '../world.ts';

const MAX_REDIRECTS = 20;
const SILENCE_MS = 60_000;

type Remote =
  | { reached: true; status: number; reason: string; size?: number; type?: string; body: Readable }
  | { reached: false; cause: 'name' | 'connection' | 'certificate' };

function ask(url: URL, method: string, verify: boolean): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const get = url.protocol === 'https:' ? getHttps : getHttp;
    const request = get(url, { method, agent: false, rejectUnauthorized: verify, timeout: SILENCE_MS }, resolve);
    request.on('error', reject).on('timeout', () => request.destroy(new Error('timed out')));
  });
}

/** Fetches as a node would. Only loopback is ever dialled: any other host exists only if a stand-in answers for it. */
export async function fetchAsNode(
  world: World,
  address: string,
  method: 'GET' | 'HEAD',
  verify: boolean,
): Promise<Remote> {
  try {
    let url = new URL(address);
    for (let hops = 0; isLoopback(url.hostname); hops++) {
      const body = await ask(url, method, verify);
      const { statusCode: status = 0, statusMessage: reason = '', headers } = body;
      if (status < 300 || status >= 400 || !headers.location || hops === MAX_REDIRECTS) {
        const size = headers['content-length'] === undefined ? undefined : Number(headers['content-length']);
        return { reached: true, status, reason, size, type: headers['content-type'], body };
      }
      body.destroy();
      url = new URL(headers.location, url);
    }
    for (const standIn of world.standIns) {
      const bytes = await standIn(url);
      if (bytes) return { reached: true, status: 200, reason: 'OK', size: bytes.length, body: Readable.from([bytes]) };
    }
    return { reached: false, cause: 'name' };
  } catch (error) {
    return { reached: false, cause: /CERT|VERIFY/.test(errorCode(error) ?? '') ? 'certificate' : 'connection' };
  }
}
