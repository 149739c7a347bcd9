import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { errorCode } from './errors.ts';

/** Enough to tell later whether a process still lives. */
export interface ProcessIdentity {
  pid: number;
  /** Process ids mean something only within one host and, in containers, one namespace. */
  machine: string;
  /** On Linux, what tells a live process from a zombie and from a later one with the same id. */
  birth?: string;
}

function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function birthOf(pid: number): string | undefined {
  const fields = attempt(() =>
    readFileSync(`/proc/${pid}/stat`, 'utf8')
      .replace(/^.*\) /s, '')
      .split(' '),
  );
  return fields?.[0] === 'Z' ? 'ended' : fields?.[19];
}

export function thisProcess(): ProcessIdentity {
  const machine = `${hostname()} ${attempt(() => readlinkSync('/proc/self/ns/pid')) ?? ''}`.trim();
  return { pid: process.pid, machine, birth: birthOf(process.pid) };
}

/** For a process of this machine. */
export function isRunning({ pid, birth }: Omit<ProcessIdentity, 'machine'>): boolean {
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (errorCode(error) === 'ESRCH') return false;
  }
  return (birthOf(pid) ?? birth) === birth;
}
