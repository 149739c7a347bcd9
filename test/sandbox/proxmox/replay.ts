import { formOf } from '../../support/sandbox.ts';
import { FILES, sha256 } from './file-server.ts';

/** Values that the recording's server made up, which later requests send back. */
const ECHOED = ['digest', 'ticket', 'value'];
const BOUNDARY = 'replay-boundary';

function multipartOf(params) {
  const parts = Object.entries(params).flatMap(([name, value]) => {
    const head = `--${BOUNDARY}\r\nContent-Disposition: form-data; name="${name}"`;
    if (typeof value === 'string') return [`${head}\r\n\r\n${value}\r\n`];
    const file = Object.values(FILES).find(({ length }) => length === value.bytes);
    return [`${head}; filename="${value.filename}"\r\nContent-Type: application/octet-stream\r\n\r\n`, file, '\r\n'];
  });
  return Buffer.concat([...parts, `--${BOUNDARY}--\r\n`].map((part) => Buffer.from(part)));
}

/** Sends recorded requests to a sandbox, with its own secrets, ids and digests in place of the recorded ones. */
export class Replayer {
  #logins = {};
  #secrets = {};

  constructor(sandbox, origin) {
    this.sandbox = sandbox;
    const checksum = 'f9e5a1fe67b67780070f5d9e39b46b00e835758e6c831d2c2455182d8dd4e54d';
    this.substitutes = new Map([
      ['root-test-password', sandbox.info.proxmox.password],
      ['http://127.0.0.1:18080', origin],
      [checksum, sha256('talos.iso')],
      [checksum.toUpperCase(), sha256('talos.iso').toUpperCase()],
      ['7dec3c2921a356b11b0e5f0f255c67c5afa5ee5f1d30be3be81797306b666cdf', sha256('other.iso')],
      ['b3502a854a8ca80d8040252abf6dfe226cd5d14a892b727336b28502cb3793f4', sha256('talos.iso.zst')],
    ]);
  }

  translate(value) {
    let json = JSON.stringify(value);
    for (const [recorded, live] of this.substitutes) json = json.replaceAll(recorded, () => live);
    return JSON.parse(json);
  }

  async send(recorded) {
    const { method, encoding } = recorded;
    const params = this.translate(recorded.params);
    const path = this.translate(recorded.path.replace(/UPID[^/]+/, decodeURIComponent)).replace('/api2/json', '');
    const headers = this.#credentials(recorded.as);
    const [kind] = encoding.split('-');
    const encoded = {
      form: () => ['application/x-www-form-urlencoded', formOf(params)],
      json: () => ['application/json', encoding === 'json' ? JSON.stringify(params) : ''],
      multipart: () => [`multipart/form-data; boundary=${BOUNDARY}`, multipartOf(params)],
    };
    const [type, body] = encoded[kind]?.() ?? [];
    if (type) headers['content-type'] = type;
    if (encoding.endsWith('chunked')) headers['transfer-encoding'] = 'chunked';
    else if (body) headers['content-length'] = Buffer.byteLength(body);
    const query = kind === 'query' && formOf(params);
    const reply = await this.sandbox
      .send(method, query ? `${path}?${query}` : path, { headers, body })
      .catch(() => ({ status: null, reason: null, body: null }));
    this.#learn(recorded.body?.data, reply.body?.data);
    return { ...reply, contentType: reply.headers?.['content-type'] ?? null };
  }

  #learn(recorded, live) {
    if (!recorded || !live) return;
    if (Array.isArray(recorded)) return this.#learn({ digest: recorded[0]?.digest }, live[0]);
    if (String(recorded).startsWith('UPID:')) this.substitutes.set(recorded, live);
    for (const key of ECHOED) if (recorded[key] && live[key]) this.substitutes.set(recorded[key], live[key]);
    if (live.ticket) this.#logins[live.username] = live;
    if (live['full-tokenid'])
      this.#secrets[live['full-tokenid']] = [live.value, this.#secrets[live['full-tokenid']]?.[0]];
  }

  #credentials(as) {
    const [, id, variation = 'plain'] = /^(\S+)(?: \((.+)\))?$/.exec(as);
    if (id === 'anonymous') return {};
    const [secret, earlier] = this.#secrets[id] ?? [];
    if (secret) {
      const headers = {
        plain: `PVEAPIToken=${id}=${secret}`,
        'wrong secret': `PVEAPIToken=${id}=00000000-0000-0000-0000-000000000000`,
        'unknown token id': `PVEAPIToken=${id}x=${secret}`,
        'unknown user': `PVEAPIToken=x${id}=${secret}`,
        'no secret in the header': `PVEAPIToken=${id}`,
        'Bearer instead of PVEAPIToken=': `Bearer ${id}=${secret}`,
        'secret from before regenerate': `PVEAPIToken=${id}=${earlier}`,
      };
      return { authorization: headers[variation] };
    }
    const { ticket, CSRFPreventionToken } = this.#logins[id];
    const cookie = `PVEAuthCookie=${ticket}`;
    const headers = {
      plain: { cookie, CSRFPreventionToken },
      'cookie only': { cookie },
      'wrong CSRF token': { cookie, CSRFPreventionToken: `${CSRFPreventionToken}x` },
      'cookie percent-encoded': { cookie: `PVEAuthCookie=${encodeURIComponent(ticket)}` },
      'wrong ticket': { cookie: `${cookie}x` },
    };
    return headers[variation];
  }
}
