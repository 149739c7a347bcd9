import type { Caller } from '../access/caller.ts';
import type { ReceivedFile } from '../storage/received-file.ts';
import type { World } from '../world.ts';
import { ApiError, forbid } from './errors.ts';
import { type Fields, type Properties, text } from './fields.ts';
import { PATH_FIELDS } from './formats.ts';

type Placeholders<Path> = Path extends `${string}{${infer Name}}${infer Rest}` ? Name | Placeholders<Rest> : never;
type Values<Given extends Fields> = {
  [Key in keyof Given]: Given[Key] extends { required: true } ? string : string | undefined;
};

export interface Request<Params = Properties> {
  world: World;
  caller: Caller;
  /** From the path, the query and the body, all as text. */
  params: Params;
  upload?: ReceivedFile;
}

/** Throws unless the caller may make the call. It runs before the parameters are validated. */
export type Gate = (request: Request) => void;

interface Rules<Given extends Fields> {
  params?: Given;
  allow?: Gate;
  /** Needs no login. */
  open?: boolean;
  /** Refused to API tokens. */
  ticketOnly?: boolean;
  /** A read that the privileged daemon answers, as it does every write. */
  daemon?: boolean;
  /** Answered by the node that is asked, whichever node the path names. */
  anyNode?: boolean;
  /** Changes nothing, although it is no GET. */
  harmless?: boolean;
}

export interface Route extends Rules<Fields> {
  /** Such as `GET /nodes/{node}/qemu`. */
  name: string;
  params: Fields;
  pattern: RegExp;
  handle(request: Request): unknown;
}

/** A reply with fields beside `data`. */
export class Page {
  constructor(
    readonly data: unknown[],
    readonly beside: { total?: number; changes?: string },
  ) {}
}

export function route<Name extends string, Given extends Fields = Record<never, never>>(
  name: Name,
  rules: Rules<Given>,
  handle: (request: Request<Values<Given> & Record<Placeholders<Name>, string>>) => unknown,
): Route {
  const params: Fields = { ...rules.params };
  const source = name.replace(/\{(\w+)\}/g, (_, key: string) => {
    params[key] = PATH_FIELDS[key] ?? text;
    // A volume's name may hold slashes, and so may a network.
    return `(?<${key}>${key === 'volume' || key === 'cidr' ? '.+' : '[^/]+'})`;
  });
  return { ...rules, name, params, pattern: new RegExp(`^${source}/?$`), handle: handle as Route['handle'] };
}

/** Any one of the privileges, on a path whose placeholders are filled from the parameters. */
export function needs(path: string, ...anyOf: string[]): Gate {
  return ({ caller, params }) =>
    caller.require(
      path.replace(/\{(\w+)\}/g, (_, key: string) => params[key] ?? ''),
      ...anyOf,
    );
}

export function allOf(...gates: Gate[]): Gate {
  return (request) => {
    for (const gate of gates) gate(request);
  };
}

/** Fails without saying what was missing, as Proxmox does. */
export function either(...gates: Gate[]): Gate {
  const opens = (gate: Gate, request: Request): boolean => {
    try {
      gate(request);
      return true;
    } catch (error) {
      if (error instanceof ApiError) return false;
      throw error;
    }
  };
  return (request) => {
    if (!gates.some((gate) => opens(gate, request))) forbid();
  };
}

/** Proxmox's lists come in no fixed order. Newest first catches a client that counts on one, and is repeatable. */
export function unordered<Item>(items: Item[]): Item[] {
  return items.toReversed();
}
