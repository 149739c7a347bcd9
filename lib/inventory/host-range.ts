import { isIPv6 } from 'node:net';
import { IchorError } from '../common/errors.ts';

export const MAX_HOSTS = 10_000;
const LETTERS = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ';
const RANGE_HINT = 'Write a range like web[01:20], db-[a:f] or node[0:10:2].';

function tooMany(pattern: string): IchorError {
  return new IchorError(`the range ${pattern} names more than ${MAX_HOSTS} hosts`, { hint: 'Check its bounds.' });
}

function rangeValues(range: string, pattern: string): string[] {
  const refuse = (why: string): IchorError => new IchorError(`the range in ${pattern} ${why}`, { hint: RANGE_HINT });
  const [, begin, end = '', step = '1'] = /^(\d*|[a-z]):(\d+|[a-z])(?::(\d+))?$/i.exec(range) ?? [];
  const lettered = /\D/.test(end);
  if (begin === undefined || /\D/.test(begin) !== lettered || Number(step) === 0) throw refuse('is not valid');
  const width = /^0\d/.test(begin) ? begin.length : 0;
  if (width > 0 && end.length !== width) throw refuse('has a leading zero, so both ends must be equally long');
  const [first, last] = lettered ? [LETTERS.indexOf(begin), LETTERS.indexOf(end)] : [Number(begin), Number(end)];
  if (first > last) throw refuse('ends before it begins');
  const length = Math.floor((last - first) / Number(step)) + 1;
  if (!(length <= MAX_HOSTS)) throw tooMany(pattern);
  return Array.from({ length }, (_, index) => {
    const value = first + index * Number(step);
    return lettered ? LETTERS.charAt(value) : String(value).padStart(width, '0');
  });
}

function splitPort(written: string): [string, string | undefined] {
  const [, address, port] = /^\[([^\]]+)\](?::(\d+))?$/.exec(written) ?? [];
  if (address !== undefined && (isIPv6(address) || !address.includes(':'))) return [address, port];
  const [, name = written, plainPort] = /^((?:[^:[\]]|\[[^\]]*\])+):(\d+)$/.exec(written) ?? [];
  return [name, plainPort];
}

/** The hosts that an entry such as `web[01:03]:2222` names, and their port. */
export function expandHosts(written: string): { names: string[]; port?: number } {
  const [pattern, port] = splitPort(written.trim());
  let names = [''];
  for (const [index, part] of pattern.split(/\[([^[\]]*)\]/).entries()) {
    const values = index % 2 === 1 ? rangeValues(part, pattern) : [part];
    if (names.length * values.length > MAX_HOSTS) throw tooMany(pattern);
    names = names.flatMap((name) => values.map((value) => name + value));
  }
  if (names.some((name) => /^$|[\s,=[\]]|^[!&~]/.test(name) || (name.includes(':') && !isIPv6(name)))) {
    const hint = 'A name holds no spaces, commas, colons or equals signs. Its variables follow it.';
    throw new IchorError(`"${pattern.split('=')[0]?.slice(0, 80)}" is not a valid host name`, { hint });
  }
  return { names, port: port === undefined ? undefined : Number(port) };
}
