import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { userInfo } from 'node:os';
import { delimiter, join } from 'node:path';
import { scratch } from './ichor.ts';

/** Makes a key pair, and gives the private key's path. */
export function makeKey(path, type = 'ed25519', passphrase = '') {
  execFileSync('ssh-keygen', [
    '-q',
    '-t',
    type,
    ...(type === 'rsa' ? ['-b', '2048'] : []),
    '-N',
    passphrase,
    '-f',
    path,
  ]);
  return path;
}

/** The type and the base64 of a key's public half. */
export function publicKey(path) {
  return readFileSync(`${path}.pub`, 'utf8').split(' ').slice(0, 2).join(' ');
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/**
 * A real sshd on loopback that lets the current user in with `key`. Programs in `stubs` come first on its PATH, and
 * `home` is its sessions' HOME. `vars` are the inventory variables that reach it.
 */
export async function startSshd({ config = [], hostKeyTypes = ['ed25519'] } = {}) {
  const folders = [...process.env.PATH.split(delimiter), '/usr/sbin'];
  const program = folders.map((folder) => join(folder, 'sshd')).find(existsSync);
  assert.ok(program, 'these tests need sshd: install openssh-server');
  if (process.getuid() === 0) mkdirSync('/run/sshd', { recursive: true });

  const folder = scratch();
  const [stubs, home] = ['stubs', 'home'].map((name) => mkdirSync(join(folder, name), { recursive: true }));
  const key = makeKey(join(folder, 'client'));
  const hostKeys = Object.fromEntries(hostKeyTypes.map((type) => [type, makeKey(join(folder, `host_${type}`), type)]));
  const authorizedKeys = join(folder, 'authorized_keys');
  writeFileSync(authorizedKeys, `${publicKey(key)}\n`);
  const port = await freePort();
  const lines = [
    ...config,
    `ListenAddress 127.0.0.1:${port}`,
    ...Object.values(hostKeys).map((path) => `HostKey ${path}`),
    `AuthorizedKeysFile ${authorizedKeys}`,
    'PidFile none',
    'StrictModes no',
    'UsePAM no',
    'PasswordAuthentication no',
    'KbdInteractiveAuthentication no',
    'LogLevel VERBOSE',
    `SetEnv PATH=${stubs}:/usr/bin:/bin HOME=${home}`,
  ];
  writeFileSync(join(folder, 'sshd_config'), `${lines.join('\n')}\n`);

  let log = '';
  const child = spawn(program, ['-D', '-e', '-f', join(folder, 'sshd_config')], {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  process.once('exit', () => child.kill());
  await new Promise((resolve, reject) => {
    child.stderr.setEncoding('utf8').on('data', (text) => {
      log += text;
      if (log.includes('Server listening')) resolve();
    });
    child.once('exit', () => reject(new Error(`sshd did not start: ${log}`)));
  });
  const user = userInfo().username;
  return {
    port,
    user,
    key,
    hostKeys,
    authorizedKeys,
    stubs,
    home,
    vars: { ansible_host: '127.0.0.1', ansible_port: port, ansible_user: user, ansible_ssh_private_key_file: key },
    log: () => log,
    logins: () => log.match(/Accepted publickey/g)?.length ?? 0,
    stop() {
      child.kill();
      child.stderr.destroy();
    },
  };
}
