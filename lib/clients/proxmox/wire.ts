import * as z from 'zod';
import { IchorError, type ReadContext } from '../../sdk/index.ts';

export type Method = 'GET' | 'POST' | 'PUT' | 'DELETE';

/** Undefined values are left out, booleans are sent as 0 or 1, and a list as its name with each value. */
export type Params = Readonly<Record<string, string | number | boolean | readonly string[] | undefined>>;

export interface ApiCall {
  method: Method;
  /** Below /api2/json, made with `apiPath`. */
  path: string;
  params: Params;
  /** Makes the call an upload, with this as its last part. */
  file?: { path: string; name: string };
}

export type CallContext = Pick<ReadContext, 'signal' | 'trace' | 'progress' | 'redact'>;

/** One way to reach the API, as one identity. */
export interface Transport {
  /** The user or token id. */
  readonly identity: string;
  /** Tells connections apart. It holds no secret. */
  readonly key: string;
  /** Whether parameters become part of a command line, which other processes on the node can read. */
  readonly exposesParams: boolean;
  /** Gives the reply's data, or throws ProxmoxError. */
  send(ctx: CallContext, call: ApiCall): Promise<unknown>;
}

/** A tag for API paths that keeps each value within its own segment. */
export function apiPath(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  // No encoding keeps a URL from reading these as steps along the path.
  const dots = values.find((value) => value === '.' || value === '..');
  if (dots) throw new IchorError(`"${dots}" cannot be part of a Proxmox path`, { hint: 'Choose another name.' });
  return String.raw({ raw: parts }, ...values.map((value) => encodeURIComponent(value)));
}

export function paramEntries(params: Params): [string, string][] {
  return Object.entries(params).flatMap(([name, value]): [string, string][] =>
    [value ?? []].flat().map((one) => [name, String(typeof one === 'boolean' ? Number(one) : one)]),
  );
}

export function describeCall({ method, path }: ApiCall): string {
  return `${method} ${decodeURIComponent(path)}`;
}

// Perl does not tell numbers from text, so any reply may hold either.
const scalar = z.union([z.string(), z.number()]);

export const looseText: z.ZodType<string> = scalar.transform(String);
export const looseNumber: z.ZodType<number> = scalar.transform(Number).pipe(z.number());
export const looseFlag: z.ZodType<boolean> = z.union([z.boolean(), scalar]).transform((value) => Number(value) === 1);

export function splitWords(text: string): string[] {
  return text.split(/[\s,;]+/).filter(Boolean);
}

/** A list that may come as an array, as separated text, or not at all. */
export const wordList: z.ZodType<string[]> = z
  .union([z.array(looseText), looseText])
  .nullish()
  .transform((value) => (Array.isArray(value) ? value : splitWords(value ?? '')));
