import { createHmac } from 'node:crypto';

type Scalar = string | number | boolean;

/** A list of text is joined with commas, and a list of mappings becomes `name[0].key`. Undefined is left out. */
export type Params = Record<string, Scalar | readonly string[] | readonly Record<string, Scalar>[] | undefined>;

function flatten(params: Params): [string, string][] {
  return Object.entries(params).flatMap(([name, value]): [string, string][] => {
    if (value === undefined) return [];
    if (typeof value !== 'object') return [[name, String(value)]];
    if (value.every((item) => typeof item === 'string')) return value.length > 0 ? [[name, value.join(',')]] : [];
    return value.flatMap((item, index) =>
      Object.entries(item).map(([key, inner]): [string, string] => [`${name}[${index}].${key}`, String(inner)]),
    );
  });
}

/** As the server encodes a value to check the signature: Java's URLEncoder, with %20 for a space. */
function javaEncode(value: string): string {
  return new URLSearchParams({ value }).toString().slice('value='.length).replaceAll('+', '%20');
}

/** A request's form body, with its signature. */
export function signedForm(params: Params, secretKey: string): string {
  const pairs = flatten(params).sort(([a], [b]) => (a < b ? -1 : 1));
  const canonical = pairs.map(([name, value]) => `${name}=${javaEncode(value)}`).join('&');
  const signature = createHmac('sha1', secretKey).update(canonical.toLowerCase()).digest('base64');
  return new URLSearchParams([...pairs, ['signature', signature]]).toString();
}
