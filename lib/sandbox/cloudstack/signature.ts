import { createHmac } from 'node:crypto';

const UNESCAPED = /[A-Za-z\d.*_-]/;

function escaped(value: string): string {
  const bytes = [...Buffer.from(value)].map((byte) => {
    const character = String.fromCharCode(byte);
    return UNESCAPED.test(character) ? character : `%${byte.toString(16).padStart(2, '0')}`;
  });
  return bytes.join('');
}

/** What the server works out from the parameters that it received. */
export function expectedSignature(received: URLSearchParams, secret: string): string {
  const names = [...new Set(received.keys())].filter((name) => name.toLowerCase() !== 'signature').sort();
  const signed = names.map((name) => `${name}=${escaped(received.get(name) ?? '')}`).join('&');
  return createHmac('sha1', secret).update(signed.toLowerCase()).digest('base64');
}
