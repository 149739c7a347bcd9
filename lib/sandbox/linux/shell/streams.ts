import { Failure } from './syntax.ts';

/** Guests' disks are kept in the sandbox's journal, which is no place for a real release. */
export const MAX_BYTES = 2 * 2 ** 20;

export function withinLimit(text: string): string {
  if (text.length > MAX_BYTES)
    throw new Failure("No space left on device (the sandbox's guests take files up to 2 MiB)");
  return text;
}

/** Standard input, which commands share: each takes up where the last left off. */
export class Input {
  constructor(
    private buffered = '',
    private readonly source?: AsyncIterator<Buffer>,
  ) {}

  /** With its newline, if it has one. Empty at the end. */
  async line(): Promise<string> {
    while (!this.buffered.includes('\n') && (await this.fill()));
    return this.cut(this.buffered.indexOf('\n') + 1 || this.buffered.length);
  }

  async rest(): Promise<string> {
    while (await this.fill());
    return this.cut(this.buffered.length);
  }

  private async fill(): Promise<boolean> {
    const next = await this.source?.next();
    if (!next || next.done) return false;
    this.buffered = withinLimit(this.buffered + next.value.toString('latin1'));
    return true;
  }

  private cut(length: number): string {
    const taken = this.buffered.slice(0, length);
    this.buffered = this.buffered.slice(length);
    return taken;
  }
}

export interface Streams {
  input: Input;
  print(text: string): void;
  complain(text: string): void;
}

export const linesOf = (text: string): string[] => (text === '' ? [] : text.replace(/\n$/, '').split('\n'));
export const asLines = (lines: string[]): string => lines.map((line) => `${line}\n`).join('');
export const bytesOf = (text: string): string => Buffer.from(text).toString('latin1');
export const textOf = (bytes: string): string => Buffer.from(bytes, 'latin1').toString();
