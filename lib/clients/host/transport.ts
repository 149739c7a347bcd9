import type { Readable, Writable } from 'node:stream';

/** A program that has been started, here or on another machine. */
export interface Started {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** The exit code, 128 or more after a signal. Rejects if the connection is lost first. */
  exit: Promise<number>;
  /** Lets go of the program, ending it where that is in our power. */
  close(): void;
  /** Stops listening to a program that has ended, and leaves running what it started. */
  release(): void;
}

/** The way to a host. */
export interface Transport {
  readonly local: boolean;
  /** The line must suit any login shell, and holds no secret. */
  start(line: string): Promise<Started>;
}
