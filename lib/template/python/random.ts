import { createHash, randomBytes } from 'node:crypto';
import { asBigInt } from './arithmetic.ts';
import { asString } from './coerce.ts';
import { fail } from './errors.ts';
import { isInteger, type Value } from './values.ts';

const SIZE = 624;

/** The seed as Python splits it: 32-bit words, lowest first. */
function seedWords(seed: Value): number[] {
  let hex: string;
  if (isInteger(seed)) hex = asBigInt(seed).toString(16).replace('-', '');
  else {
    const bytes = seed === null ? randomBytes(32) : Buffer.from(asString(seed));
    hex = (bytes.toString('hex') + createHash('sha512').update(bytes).digest('hex')).replace(/^0+/, '');
  }
  const words = hex.padStart(Math.ceil(hex.length / 8) * 8, '0').match(/.{8}/g) ?? [];
  return words.map((word) => Number.parseInt(word, 16)).reverse();
}

/** The Mersenne Twister as Python seeds and draws from it, so that a seed gives the MAC or minute that Ansible gave. */
export class Random {
  readonly #state = new Uint32Array(SIZE);
  #next = 0;

  constructor(seed: Value) {
    const state = this.#state;
    const mixed = (index: number, factor: number): number =>
      Math.imul(this.#word(index - 1) ^ (this.#word(index - 1) >>> 30), factor);
    state[0] = 19650218;
    for (let index = 1; index < SIZE; index++) state[index] = mixed(index, 1812433253) + index;

    let at = 1;
    const stir = (factor: number, added: number): void => {
      state[at] = (this.#word(at) ^ mixed(at, factor)) + added;
      if (++at < SIZE) return;
      state[0] = this.#word(SIZE - 1);
      at = 1;
    };
    const key = seedWords(seed);
    for (let round = 0; round < Math.max(SIZE, key.length); round++)
      stir(1664525, (key[round % key.length] ?? 0) + (round % key.length));
    for (let round = 1; round < SIZE; round++) stir(1566083941, -at);
    state[0] = 0x80000000;
  }

  below(limit: number): number {
    if (limit < 1) fail('there is nothing to choose from');
    const bits = limit.toString(2).length;
    for (;;) {
      const value = bits <= 32 ? this.#draw() >>> (32 - bits) : this.#draw() + (this.#draw() >>> (64 - bits)) * 2 ** 32;
      if (value < limit) return value;
    }
  }

  shuffled(items: readonly Value[]): Value[] {
    const result = [...items];
    for (let index = result.length - 1; index > 0; index--) {
      const other = this.below(index + 1);
      [result[index], result[other]] = [result[other] ?? null, result[index] ?? null];
    }
    return result;
  }

  #word(index: number): number {
    return this.#state[index % SIZE] ?? 0;
  }

  #draw(): number {
    const index = this.#next++ % SIZE;
    const joined = (this.#word(index) & 0x80000000) | (this.#word(index + 1) & 0x7fffffff);
    this.#state[index] = this.#word(index + 397) ^ (joined >>> 1) ^ (joined & 1 ? 0x9908b0df : 0);
    let value = this.#word(index);
    value ^= value >>> 11;
    value ^= (value << 7) & 0x9d2c5680;
    value ^= (value << 15) & 0xefc60000;
    return (value ^ (value >>> 18)) >>> 0;
  }
}
