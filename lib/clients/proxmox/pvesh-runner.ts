// Nearly all of a pvesh command's time goes into loading the API. So one Perl loads it, as pvedaemon does, and forks
// for each command, where it runs the node's own pvesh script.
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { quote } from '../host/quote.ts';
import { ConnectionLost, type SshConnection } from '../ssh/index.ts';

export const NOT_FOUND = 127;
/** It holds one of the connection's few sessions. */
const IDLE_MS = 5000;

const PROGRAM = String.raw`
use strict; use JSON::PP; use POSIX qw(WNOHANG);
my ($pvesh) = grep { -x } map { "$_/pvesh" } split /:/, $ENV{PATH};
warn("pvesh: not found\n"), exit ${NOT_FOUND} unless $pvesh;
require PVE::API2;
my ($json, $input, %running) = (JSON::PP->new->utf8, '');
sub contents { my ($file) = @_; seek $file, 0, 0; local $/; my $all = <$file> // ''; utf8::decode($all); $all }
while (1) {
  vec(my $readable = '', 0, 1) = 1;
  if (select($readable, undef, undef, %running ? 0.01 : undef) > 0) { sysread(STDIN, $input, 65536, length $input) or exit }
  while ($input =~ s/^(.*)\n//) {
    my ($id, @words) = @{ $json->decode($1) };
    my ($out, $err) = map { open my $file, '+>', undef or die "$!\n"; $file } 1, 2;
    my $pid = fork // die "$!\n";
    if ($pid) { $running{$pid} = [$id, $out, $err]; next }
    open STDIN, '<', '/dev/null'; open STDOUT, '>&', $out; open STDERR, '>&', $err;
    utf8::encode($_) for @words;
    ($0, @ARGV) = ($pvesh, @words);
    do $pvesh; die $@ if $@; exit;
  }
  while ((my $pid = waitpid -1, WNOHANG) > 0) {
    my ($id, $out, $err) = @{ delete $running{$pid} or next };
    local $| = 1;
    print "\n", $json->encode({ id => $id, code => $? >> 8 || $?, stdout => contents($out), stderr => contents($err) }), "\n";
  }
}`;

const reply = z.object({ id: z.number(), code: z.number(), stdout: z.string(), stderr: z.string() });
export type Output = Omit<z.infer<typeof reply>, 'id'>;

interface Session {
  send(line: string): void;
  close(): void;
  /** Settles when the program ends, with what it has said of that. */
  ended: Promise<Output>;
}

export class PveshRunner {
  readonly #waiting = new Map<number, (output: Output) => void>();
  #session: Promise<Session> | undefined;
  #idle: NodeJS.Timeout | undefined;
  #lastId = 0;

  constructor(private readonly ssh: SshConnection) {}

  /** `givenUp` ends the wait, and leaves the command to run. */
  async run(words: readonly string[], givenUp: Promise<never>): Promise<Output> {
    clearTimeout(this.#idle);
    const id = ++this.#lastId;
    const answered = new Promise<Output>((resolve) => this.#waiting.set(id, resolve));
    try {
      this.#session ??= this.#open();
      const { send, ended } = await Promise.race([this.#session, givenUp]);
      send(JSON.stringify([id, ...words]));
      return await Promise.race([answered, ended, givenUp]);
    } finally {
      this.#waiting.delete(id);
      if (this.#waiting.size === 0) this.#idle = setTimeout(() => this.close(), IDLE_MS).unref();
    }
  }

  close(): void {
    clearTimeout(this.#idle);
    void this.#session?.then(({ close }) => close()).catch(() => {});
    this.#session = undefined;
  }

  #open(): Promise<Session> {
    const opening = this.#start();
    const forget = (): void => {
      if (this.#session === opening) this.close();
    };
    opening.then(({ ended }) => ended).then(forget, forget);
    return opening;
  }

  async #start(): Promise<Session> {
    // pvesh decodes its arguments by the locale, and a session that is sent none may have only ASCII.
    const { stdin, stdout, stderr, exit, close } = await this.ssh.start(`LC_ALL=C.UTF-8 perl -e ${quote(PROGRAM)}`);
    createInterface({ input: stdout }).on('line', (line) => this.#hear(line));
    const ended = Promise.all([exit, text(stderr)]).then(([code, said]) => {
      if (code === NOT_FOUND || said.includes("Can't locate PVE")) return { code: NOT_FOUND, stdout: '', stderr: said };
      throw new ConnectionLost(`pvesh ended with ${code}: ${said.trim()}`);
    });
    return { send: (line) => stdin.write(`${line}\n`), close, ended };
  }

  /** A login script may print lines of its own. */
  #hear(line: string): void {
    try {
      const { id, ...output } = reply.parse(JSON.parse(line));
      this.#waiting.get(id)?.(output);
    } catch {}
  }
}
