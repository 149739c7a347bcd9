import pLimit from 'p-limit';
import { IchorError, NotYet, type ReadContext } from '../../sdk/index.ts';
import { ConnectionLost, parseDestination, type SshConnection, sshConnection } from '../ssh/index.ts';
import { ProxmoxError, type Refusal } from './errors.ts';
import { NOT_FOUND, type Output, PveshRunner } from './pvesh-runner.ts';
import { type ApiCall, type CallContext, describeCall, paramEntries, type Transport } from './wire.ts';

const VERBS = { GET: 'get', POST: 'create', PUT: 'set', DELETE: 'delete' } as const;
/** Each call is a process on the node. */
const IN_FLIGHT = 3;
const READ_MS = 60_000;
/** pvesh runs a task in the foreground, and a download may take long. */
const WRITE_MS = 2 * 3_600_000;

function wordsOf({ method, path, params }: ApiCall): string[] {
  const options = paramEntries(params).flatMap(([name, value]) => [`--${name}`, value]);
  return [VERBS[method], decodeURIComponent(path), ...options, '--output-format', 'json'];
}

/** The reply is the last line, after a task's log. From another node, log and reply come joined in one JSON string. */
function dataOf(stdout: string): unknown {
  const last = stdout.trimEnd().split('\n').at(-1) ?? '';
  const upid = /"(UPID:[^\s"\\]+:)(\\")?"$/.exec(last)?.[1];
  try {
    return upid ?? JSON.parse(last);
  } catch {
    return null;
  }
}

/** pvesh gives no status but 400. */
function refusalOf(stderr: string): Refusal {
  const lines = stderr.split('\n').filter((line) => line.trim() && !/^(perl: warning|\s|pvesh )/.test(line));
  const start = lines.findIndex((line) => line.startsWith('400 '));
  if (start < 0) return { status: 500, reason: lines.join('; ') };
  const details = lines.slice(start + 1).map((line) => /^([\w-]+): (.*)/.exec(line)?.slice(1) ?? []);
  const errors = Object.fromEntries(details.filter((entry) => entry.length > 0));
  return { status: 400, reason: lines[start]?.slice(4) ?? '', errors };
}

/** The API's own handlers, run as root on the node. */
class Pvesh implements Transport {
  readonly identity = 'root@pam';
  readonly exposesParams = true;
  readonly #inFlight = pLimit(IN_FLIGHT);
  readonly runner: PveshRunner;

  constructor(
    readonly key: string,
    private readonly ssh: SshConnection,
  ) {
    this.runner = new PveshRunner(ssh);
  }

  async send(ctx: CallContext, call: ApiCall): Promise<unknown> {
    if (call.file) {
      throw new IchorError(`${call.file.name} cannot be uploaded over proxmox_ssh`, {
        hint: 'Uploads go through the API: put ensure-token with "use: true" first, or give a token or password too.',
      });
    }
    const { code, stdout, stderr } = await this.#inFlight(() =>
      ctx.trace('pvesh', describeCall(call), () => this.#run(ctx, call)),
    );
    if (code === 0) return dataOf(stdout);
    if (code !== NOT_FOUND && !stderr.includes('ipcc_send_rec')) {
      throw new ProxmoxError(call, refusalOf(stderr), this.identity);
    }
    throw new IchorError(`${this.ssh.label} cannot run pvesh: ${stderr.trim().split('\n')[0]}`, {
      hint: 'proxmox_ssh must name root on a Proxmox node, like root@pve.example.com.',
    });
  }

  async #run({ signal }: CallContext, call: ApiCall): Promise<Output> {
    signal.throwIfAborted();
    let giveUp = (): void => {};
    const givenUp = new Promise<never>((_, reject) => {
      giveUp = (): void => reject(signal.aborted ? signal.reason : new ConnectionLost('pvesh did not end in time'));
    });
    const timer = setTimeout(giveUp, call.method === 'GET' ? READ_MS : WRITE_MS);
    signal.addEventListener('abort', giveUp);
    try {
      return await this.runner.run(wordsOf(call), givenUp);
    } catch (error) {
      // A node that does not answer is a failure, and no machine that is yet to be made.
      if (error instanceof NotYet)
        throw new IchorError(`Proxmox does not answer over SSH: ${error.message}`, { hint: 'Check proxmox_ssh.' });
      if (!(error instanceof ConnectionLost)) throw error;
      throw new ProxmoxError(call, { status: 0, reason: error.message }, this.identity);
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', giveUp);
    }
  }
}

export async function pveshTransport(ctx: ReadContext, destination: string): Promise<Transport> {
  const ssh = await sshConnection(ctx, parseDestination(destination));
  const key = `pvesh ${ssh.label}`;
  return ctx.shared(
    key,
    () => new Pvesh(key, ssh),
    ({ runner }) => runner.close(),
  );
}
