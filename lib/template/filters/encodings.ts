import { createHash, getHashes } from 'node:crypto';
import { type Builtins, builtin } from '../python/builtin.ts';
import { asString, itemsOf, truthy } from '../python/coerce.ts';
import { fail } from '../python/errors.ts';
import { checkCharacters } from '../python/limits.ts';
import { joined, repr, str } from '../python/text.ts';
import { Dict, type Value } from '../python/values.ts';
import { onText } from './strings.ts';

const ENCODINGS = new Map<string, BufferEncoding>([
  ['utf8', 'utf8'],
  ['ascii', 'utf8'],
  ['utf16le', 'utf16le'],
  ['latin1', 'latin1'],
  ['iso88591', 'latin1'],
]);
const ANSIBLE_UUID_NAMESPACE = '361E6D51-FAEC-444A-9079-341386DA8E2E';

function encodingOf(name: Value): BufferEncoding {
  return (
    ENCODINGS.get(asString(name).toLowerCase().replace(/[-_]/g, '')) ??
    fail(`the encoding ${repr(name)} is not supported`)
  );
}

function encodeBase64(text: string, encoding: Value = 'utf-8', urlSafe: Value = false): string {
  checkCharacters(text.length);
  const encoded = Buffer.from(text, encodingOf(encoding)).toString('base64');
  return truthy(urlSafe) ? encoded.replaceAll('+', '-').replaceAll('/', '_') : encoded;
}

function decodeBase64(text: string, encoding: Value = 'utf-8', urlSafe: Value = false): string {
  const digits = text.replace(truthy(urlSafe) ? /[^\w+/=-]/g : /[^A-Za-z\d+/=]/g, '');
  const count = digits.replaceAll('=', '').length;
  if (count % 4 === 1 || digits.length < Math.ceil(count / 4) * 4) fail('the text is not base64');
  const bytes = Buffer.from(digits, 'base64');
  const decoded = bytes.toString(encodingOf(encoding));
  if (!Buffer.from(decoded, encodingOf(encoding)).equals(bytes))
    fail('the decoded bytes are not text', 'Variables hold only text.');
  return decoded;
}

function hash(text: string, algorithm: Value = 'sha1'): string {
  const name = asString(algorithm)
    .toLowerCase()
    .replace('_', '-')
    .replace(/^blake2b$/, 'blake2b512')
    .replace(/^blake2s$/, 'blake2s256');
  return getHashes().includes(name)
    ? createHash(name).update(text).digest('hex')
    : fail(`there is no hash named ${name}`);
}

function toUuid(text: string, namespace: Value = ANSIBLE_UUID_NAMESPACE): string {
  const prefix = Buffer.from(asString(namespace).replaceAll('-', ''), 'hex');
  if (prefix.length !== 16) fail('the namespace is not a UUID');
  const bytes = createHash('sha1').update(prefix).update(text).digest();
  bytes.writeUInt8((bytes.readUInt8(6) & 0x0f) | 0x50, 6);
  bytes.writeUInt8((bytes.readUInt8(8) & 0x3f) | 0x80, 8);
  return bytes.toString('hex', 0, 16).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

function percentEncoded(text: string): string {
  checkCharacters(text.length);
  return text.replace(/[^\w.~-]+/g, (run) => Buffer.from(run).toString('hex').toUpperCase().replace(/../g, '%$&'));
}

function urlEncode(value: Value): string {
  if (!Array.isArray(value) && !(value instanceof Dict)) return percentEncoded(str(value)).replaceAll('%2F', '/');
  const pairs = value instanceof Dict ? value.entries() : value.map(itemsOf);
  if (pairs.some((pair) => pair.length !== 2)) fail('a query is made of pairs');
  return joined(pairs, '&', (pair) => pair.map((part) => percentEncoded(str(part)).replaceAll('%20', '+')).join('='));
}

function urlSplit(url: string, part: Value = ''): Value {
  const pattern = /^(?:([a-z][a-z\d+.-]*):)?(?:\/\/([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?$/is;
  const [, scheme = '', netloc = '', path = '', query = '', fragment = ''] = pattern.exec(url) ?? [];
  const [, username = null, password = null, bracketed, host, port] =
    /^(?:([^:]*)(?::(.*))?@)?(?:\[(.*)\]|([^:]*))(?::(.*))?$/s.exec(netloc) ?? [];
  if (port && !(/^\d+$/.test(port) && Number(port) <= 65535)) fail('the port of the URL is not valid');
  const hostname = (bracketed ?? host)?.toLowerCase() || null;
  const parts = Dict.of({
    fragment,
    hostname,
    netloc,
    password,
    path,
    port: port ? Number(port) : null,
    query,
    scheme: scheme.toLowerCase(),
    username,
  });
  if (!truthy(part)) return parts;
  return parts.has(part)
    ? parts.at(part)
    : fail(`a URL has no part named ${repr(part)}`, `The parts are ${parts.keys().join(', ')}.`);
}

export const ENCODING_FILTERS: Builtins = {
  b64encode: onText('encoding? urlsafe?', encodeBase64),
  b64decode: onText('encoding? urlsafe?', decodeBase64),
  hash: onText('hashtype?', hash),
  checksum: onText('', hash),
  sha1: onText('', hash),
  md5: onText('', (text) => hash(text, 'md5')),
  to_uuid: onText('namespace?', toUuid),
  urlencode: builtin('value', urlEncode),
  urldecode: onText('', (text) =>
    text
      .replaceAll('+', ' ')
      .replace(/(%[\da-f]{2})+/gi, (run) => Buffer.from(run.replaceAll('%', ''), 'hex').toString()),
  ),
  urlsplit: onText('query?', urlSplit),
};
