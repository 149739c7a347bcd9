import ipaddr from 'ipaddr.js';
import { fail } from '../python/errors.ts';
import { repr } from '../python/text.ts';
import { isInteger, need, type Value } from '../python/values.ts';

type Bits = 32 | 128;

function addressFrom(text: string): [bigint, Bits] | undefined {
  if (text.includes('%') || !(ipaddr.IPv4.isValidFourPartDecimal(text) || ipaddr.IPv6.isValid(text))) return undefined;
  const bytes = ipaddr.parse(text).toByteArray();
  return [bytes.reduce((total, byte) => (total << 8n) | BigInt(byte), 0n), bytes.length === 4 ? 32 : 128];
}

/** A length, a netmask or a host mask. */
function prefixFrom(text: string, bits: Bits): number | undefined {
  if (/^\d+$/.test(text)) return Number(text) <= bits ? Number(text) : undefined;
  const mask = addressFrom(text);
  const [, ones, zeros] =
    (mask?.[1] === bits && /^(?:(1*)0*|(0+)1+)$/.exec(mask[0].toString(2).padStart(bits, '0'))) || [];
  return (ones ?? zeros)?.length;
}

/** An address with the length of its network's prefix. */
export class Network {
  readonly size: bigint;
  readonly first: bigint;
  readonly last: bigint;

  constructor(
    readonly address: bigint,
    readonly bits: Bits,
    readonly prefix: number = bits,
    /** Whether it was written with a prefix. */
    readonly hasPrefix = true,
  ) {
    this.size = 1n << BigInt(bits - prefix);
    this.first = address - (address % this.size);
    this.last = this.first + this.size - 1n;
  }

  static parse(value: Value): Network | undefined {
    if (typeof need(value) !== 'string' && !isInteger(value)) return undefined;
    const [written = '', suffix, extra] = String(value).split('/');
    const number = /^\d+$/.test(written) ? BigInt(written) : undefined;
    const [address, bits] =
      (number === undefined ? addressFrom(written) : ([number, number < 2n ** 32n ? 32 : 128] as const)) ?? [];
    if (address === undefined || bits === undefined || address >= 2n ** 128n || extra !== undefined) return undefined;
    const prefix = suffix === undefined ? bits : prefixFrom(suffix, bits);
    return prefix === undefined ? undefined : new Network(address, bits, prefix, suffix !== undefined);
  }

  static required(value: Value): Network {
    return Network.parse(value) ?? fail(`${repr(value)} is not an IP address or network`);
  }

  /** The text of an address of this family. */
  text(address = this.address): string {
    if (address < 0n || address >= 1n << BigInt(this.bits)) fail('the result is outside the range of IP addresses');
    const bytes = [...Buffer.from(address.toString(16).padStart(this.bits / 4, '0'), 'hex')];
    return address >> 32n === 0xffffn ? `::ffff:${bytes.slice(12).join('.')}` : ipaddr.fromByteArray(bytes).toString();
  }

  cidr(address = this.address): string {
    return `${this.text(address)}/${this.prefix}`;
  }

  /** Counts from the network's own address, or backwards from its last one. */
  nth(index: bigint): bigint | undefined {
    const address = index < 0n ? this.last + 1n + index : this.first + index;
    return address >= this.first && address <= this.last ? address : undefined;
  }

  /** The range left for hosts. A network of one or two addresses keeps none for itself. */
  usable(): [bigint, bigint] {
    return this.size > 2n ? [this.first + 1n, this.last - 1n] : [this.first, this.last];
  }

  holds(other: Network): boolean {
    return this.bits === other.bits && other.first >= this.first && other.last <= this.last;
  }

  range(): string {
    return ipaddr.parse(this.text()).range();
  }
}
