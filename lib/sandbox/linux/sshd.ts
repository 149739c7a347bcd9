import type { Socket } from 'node:net';
import type { Duplex, Writable } from 'node:stream';
import ssh2, { type AuthContext, type Connection, type ServerChannel } from 'ssh2';
import { messageOf } from '../../common/errors.ts';
import { authorizedKeysOf, HOST_KEY } from './cloud-init.ts';
import type { LinuxGuest } from './guest.ts';
import { accountOf } from './programs/accounts.ts';
import { runAs } from './session.ts';
import { Input, linesOf } from './shell/streams.ts';

/** A command line says nothing of what its script will do, so a session counts as a write once it has changed the guest. */
const stateOf = ({ files, memory }: LinuxGuest): string => JSON.stringify([files.tree.revision, memory.units]);

function mayLogIn({ files }: LinuxGuest, attempt: AuthContext): boolean {
  const account = accountOf(files, attempt.username);
  if (attempt.method !== 'publickey' || !account) return false;
  const { key, blob, signature, hashAlgo } = attempt;
  return linesOf(files.find(authorizedKeysOf(account.home))?.content ?? '').some((line) => {
    const allowed = ssh2.utils.parseKey(line);
    if (allowed instanceof Error || !allowed.getPublicSSH().equals(key.data)) return false;
    // Without a signature, the client only asks whether the key would do.
    return !blob || !signature || allowed.verify(blob, signature, hashAlgo) === true;
  });
}

async function execute(guest: LinuxGuest, user: string, line: string, channel: ServerChannel, socket: Duplex) {
  const closed = new AbortController();
  for (const stream of [channel, socket]) stream.once('close', () => closed.abort());
  // The output tells a client of a script's end, so a fault must stop it as well as the exit status.
  let keptBack: [Writable, string][] | undefined;
  const writeTo = (output: Writable) => (text: string) => {
    if (keptBack) keptBack.push([output, text]);
    else output.write(text, 'latin1');
  };
  const streams = {
    input: new Input('', channel.iterator({ destroyOnReturn: false })),
    print: writeTo(channel),
    complain: writeTo(channel.stderr),
  };
  const before = stateOf(guest);
  const outcome = await guest.linux.platform.core.calls.serve(
    { service: 'ssh', method: 'exec', path: guest.machine.hardware.name, write: false },
    (isStruck) => {
      if (isStruck) keptBack = [];
      return runAs(guest, user, line, streams, closed.signal).catch((error: unknown) => {
        if (!closed.signal.aborted) streams.complain(`the simulated shell failed: ${messageOf(error)}\n`);
        return 255;
      });
    },
    () => ({ user, write: stateOf(guest) !== before }),
  );
  if (outcome.kind !== 'done') return void socket.destroy();
  for (const [output, text] of keptBack ?? []) output.write(text, 'latin1');
  await new Promise((resolve) => channel.stderr.write('', resolve));
  channel.exit(outcome.value);
  channel.end();
}

function serveClient(guest: LinuxGuest, client: Connection, socket: Duplex): void {
  const { network, platform } = guest.linux;
  let user = '';
  client.on('error', () => socket.destroy());
  client.on('authentication', (attempt) => {
    user = attempt.username;
    if (mayLogIn(guest, attempt)) attempt.accept();
    else attempt.reject(['publickey']);
  });
  client.on('session', (acceptSession) => {
    acceptSession().on('exec', (accept, _, { command }) => {
      execute(guest, user, command, accept(), socket).catch(() => socket.destroy());
    });
  });
  client.on('tcpip', async (accept, reject, { destIP, destPort }) => {
    const call = { service: 'ssh', method: 'direct-tcpip', path: `${destIP}:${destPort}`, write: false };
    // The guest's loopback is its own, and never that of the machine on which the sandbox runs.
    const address = ['127.0.0.1', 'localhost'].includes(destIP) ? guest.address : destIP;
    const outcome = await platform.core.calls.serve(
      call,
      () => network.find(address, destPort),
      () => ({ guest: guest.machine.hardware.name }),
    );
    if (outcome.kind !== 'done' || !outcome.value) return reject();
    const { machine, listener } = outcome.value;
    const channel = accept();
    channel.on('error', () => channel.destroy());
    platform.machines.attach(machine, channel);
    await Promise.resolve(listener(channel)).catch(() => channel.destroy());
  });
}

/** Takes public keys only. It runs commands and forwards connections, and has no terminals and no SFTP. */
export function serveSsh(guest: LinuxGuest, socket: Duplex): void {
  socket.setMaxListeners(0);
  const server = new ssh2.Server({ hostKeys: [guest.files.read(HOST_KEY)] });
  server.on('connection', (client) => serveClient(guest, client, socket)).on('error', () => socket.destroy());
  server.injectSocket(socket as Socket);
}
