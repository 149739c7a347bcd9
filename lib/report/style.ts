import { stripVTControlCharacters } from 'node:util';
import { Chalk, type ChalkInstance } from 'chalk';

export type Paint = ChalkInstance;

export function paintFor(stream: NodeJS.WriteStream, env: NodeJS.ProcessEnv = process.env): Paint {
  const forced = env.FORCE_COLOR !== undefined && env.FORCE_COLOR !== '0';
  return new Chalk({ level: !env.NO_COLOR && (forced || isLive(stream, env)) ? 1 : 0 });
}

/** Whether lines may be redrawn in place. */
export function isLive(stream: NodeJS.WriteStream, env: NodeJS.ProcessEnv = process.env): boolean {
  return stream.isTTY === true && env.TERM !== 'dumb' && !env.NO_COLOR;
}

/** Text from commands and servers must not be able to steer the terminal. */
export function withoutControls(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(/[^\P{Cc}\n\t]/gu, '\uFFFD');
}

export function indent(text: string, spaces: number): string {
  return text.replace(/^(?=.)/gm, ' '.repeat(spaces));
}

/** Breaks long lines between words, and indents what is carried over. Colours take no room. */
export function wrap(text: string, width: number): string {
  const wrapLine = (line: string): string => {
    const margin = /^ */.exec(line)?.[0] ?? '';
    const [first = '', ...words] = line.slice(margin.length).split(' ');
    const rows = [margin + first];
    for (const word of words) {
      const joined = `${rows.at(-1)} ${word}`;
      if (stripVTControlCharacters(joined).length > width) rows.push(`${margin}    ${word}`);
      else rows[rows.length - 1] = joined;
    }
    return rows.join('\n');
  };
  return text.replace(/.+/g, (line) => (line.length > width ? wrapLine(line) : line));
}

export function seconds(ms: number): string {
  const whole = Math.floor(ms / 1000);
  return whole < 60 ? `${whole}s` : `${Math.floor(whole / 60)}m${String(whole % 60).padStart(2, '0')}s`;
}
