// What a script is parsed into. All text in the shell is a byte a character, so that any file passes through it whole.

export type Part = { quoted: boolean } & (
  | { kind: 'text'; text: string }
  | { kind: 'parameter'; name: string; operator?: string; argument?: Word }
  | { kind: 'command'; body: Command }
  | { kind: 'arithmetic'; expression: Word }
);

export type Word = Part[];

export interface Redirection {
  descriptor: number;
  operator: string;
  target: Word;
}

export type Command =
  | { kind: 'simple'; assignments: [string, Word][]; words: Word[]; redirections: Redirection[] }
  | { kind: 'redirected'; body: Command; redirections: Redirection[] }
  | { kind: 'sequence' | 'pipeline'; commands: Command[] }
  | { kind: '&&' | '||'; left: Command; right: Command }
  | { kind: 'not' | 'subshell'; body: Command }
  | { kind: 'if'; condition: Command; body: Command; otherwise?: Command }
  | { kind: 'while' | 'until'; condition: Command; body: Command }
  | { kind: 'for'; name: string; words?: Word[]; body: Command }
  | { kind: 'case'; subject: Word; branches: { patterns: Word[]; body: Command }[] }
  | { kind: 'function'; name: string; body: Command };

/** Ends a program, or for a mistake in a script the shell, with a message and an exit code. */
export class Failure extends Error {
  constructor(
    message: string,
    readonly exitCode = 1,
  ) {
    super(message);
  }
}

export const unsimulated = (what: string): Failure => new Failure(`the sandbox does not simulate ${what}`, 2);
