import type { IncomingMessage } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { isMapping, type Vars } from '../../../common/values.ts';
import { ReceivedFile } from '../storage/received-file.ts';
import { BareError } from './errors.ts';

const BODY_LIMIT = 512 * 1024;
/** The fields of an upload, in the only order that Proxmox reads them. */
const UPLOAD_FIELDS = ['content', 'checksum-algorithm', 'checksum'];

function unsupported(message: string): never {
  throw new BareError(501, message, message);
}

/** Unlike decodeURIComponent, it leaves a stray percent sign alone. */
export function unescapeUri(source: string): string {
  return source.replace(/(%[0-9a-f]{2})+/gi, (run) => Buffer.from(run.replaceAll('%', ''), 'hex').toString());
}

/** Splits on semicolons too, and cuts a value at a raw equals sign. */
export function parseForm(source: string): Vars {
  const form = new Map<string, string[]>();
  for (const pair of source.split(/[&;]/)) {
    const [key, value] = pair.split('=').map((part) => unescapeUri(part.replaceAll('+', ' ')));
    if (key && value !== undefined) form.set(key, [...(form.get(key) ?? []), value]);
  }
  return Object.fromEntries([...form].map(([key, values]) => [key, values.length > 1 ? values : values[0]]));
}

function parseJson(source: string): Vars {
  try {
    const value: unknown = JSON.parse(source);
    if (isMapping(value)) return value;
  } catch {
    // Reported below.
  }
  throw new BareError(500, 'malformed JSON string', 'malformed JSON string\n');
}

/** The fields ahead of the file, whose first byte follows `preamble`. */
function uploadFields(preamble: string): Vars {
  const fields: Vars = {};
  let position = -1;
  for (const [, name = '', value] of preamble.matchAll(/; name="([^"]*)"\r\n(?:.+\r\n)*\r\n(.*)\r\n/g)) {
    if (UPLOAD_FIELDS.indexOf(name) <= position) throw new BareError(400, 'Bad Request');
    position = UPLOAD_FIELDS.indexOf(name);
    fields[name] = value;
  }
  const [, part, filename] = /; name="([^"]*)"; filename="([^"]*)"/.exec(preamble) ?? [];
  if (part === 'filename') return { ...fields, filename };
  const message = `wrong field name '${part}' for file upload, expected 'filename'`;
  throw new BareError(500, message, `${message}\n`);
}

/** Passes the file through in pieces, since an ISO may be gigabytes. */
async function readUpload(request: IncomingMessage, boundary: string): Promise<Body> {
  const end = `\r\n--${boundary}`;
  const upload = new ReceivedFile();
  let preamble: string | undefined;
  let held: Buffer = Buffer.alloc(0);
  let complete = false;
  for await (const chunk of request) {
    if (complete) continue;
    held = Buffer.concat([held, chunk]);
    if (preamble === undefined) {
      const found = /^[\s\S]*?; filename="[^"]*"\r\n(?:.+\r\n)*\r\n/.exec(held.toString('latin1'))?.[0];
      if (found === undefined && held.length > BODY_LIMIT) break;
      if (found === undefined) continue;
      preamble = held.toString('utf8', 0, found.length);
      held = held.subarray(found.length);
    }
    const at = held.indexOf(end);
    complete = at >= 0;
    const safe = complete ? at : Math.max(0, held.length - end.length);
    upload.add(held.subarray(0, safe));
    held = held.subarray(safe);
  }
  if (preamble === undefined || !complete) throw new BareError(400, 'Bad Request');
  return { params: uploadFields(preamble), upload };
}

export interface Body {
  params: Vars;
  upload?: ReceivedFile;
}

export async function readBody(request: IncomingMessage): Promise<Body> {
  const { method, headers } = request;
  if (headers['transfer-encoding']) unsupported('chunked transfer encoding not supported');
  const length = Number(headers['content-length'] ?? 0);
  if (length === 0) return { params: {} };
  if (method !== 'POST' && method !== 'PUT') unsupported(`Unexpected content for method '${method}'`);
  const type = headers['content-type'] ?? 'application/x-www-form-urlencoded';
  const boundary = /^multipart\/form-data;.*boundary="?([^";]+)/.exec(type)?.[1];
  if (boundary) return readUpload(request, boundary);
  if (length > BODY_LIMIT) unsupported('for data too large');
  const source = (await buffer(request)).toString();
  if (type.startsWith('application/x-www-form-urlencoded')) return { params: parseForm(source) };
  if (type.startsWith('application/json')) return { params: parseJson(source) };
  throw new BareError(506, `upload 'Content-Type '${type}' not implemented`);
}
