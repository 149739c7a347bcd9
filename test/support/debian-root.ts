import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { atEnd } from './cleanup.ts';
import { ROOT, scratch, writeFiles } from './ichor.ts';
import { makeKey } from './sshd.ts';

export const NEEDS_ROOT = process.getuid() !== 0 && 'the throwaway Debian is booted by root';

const machines = new Set();
process.once('exit', () => {
  for (const machine of machines) machine.kill();
});

/** Builds a repository of packages, each given as its control fields and perhaps `files`. */
export function publish(share, packages) {
  const folder = join(share, 'repository');
  mkdirSync(folder, { recursive: true });
  const stanzas = packages.map(({ files = {}, ...given }) => {
    const fields = { Architecture: 'all', Maintainer: 'ichor', Description: 'for tests', ...given };
    const control = Object.entries(fields)
      .map(([name, value]) => `${name}: ${value}\n`)
      .join('');
    const name = `${fields.Package}_${fields.Version}_all.deb`;
    const tree = scratch({ 'DEBIAN/control': control, [`opt/${fields.Package}`]: fields.Version, ...files });
    chmodSync(tree, 0o755);
    execFileSync('dpkg-deb', ['--root-owner-group', '-Zgzip', '--build', tree, join(folder, name)]);
    const deb = readFileSync(join(folder, name));
    return `${control}Filename: ./${name}\nSize: ${deb.length}\nSHA256: ${createHash('sha256').update(deb).digest('hex')}\n`;
  });
  writeFileSync(join(folder, 'Packages'), stanzas.join('\n'));
}

function greets(path) {
  const socket = connect(path).setTimeout(30_000, () => socket.destroy(new Error('it says nothing')));
  return once(socket, 'data')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/** Boots a throwaway Debian. `vars` reach its sshd as root, and `share` is its /share. */
export async function bootDebian(t, files = {}) {
  const share = join(scratch(), 'share');
  mkdirSync(share);
  chmodSync(share, 0o777);
  writeFiles(share, files);
  const key = makeKey(join(share, 'key'));
  const machine = spawn(join(ROOT, 'test/support/debian-root'), ['boot', share], {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let said = '';
  machine.stderr.on('data', (text) => {
    said += text;
  });
  const ended = once(machine, 'exit');
  machines.add(machine);

  const socket = join(share, 'ssh.sock');
  const sockets = new Set();
  const relay = createServer({ noDelay: true }, (outer) => {
    const inner = connect(socket);
    for (const [from, to] of [
      [outer, inner],
      [inner, outer],
    ]) {
      sockets.add(from);
      from.on('error', () => to.destroy()).pipe(to);
    }
  }).listen(0, '127.0.0.1');
  atEnd(t, async () => {
    relay.close();
    for (const each of sockets) each.destroy();
    machine.kill();
    await ended;
  });
  await once(relay, 'listening');
  for (const deadline = Date.now() + 60_000; !(await greets(socket)); await sleep(50)) {
    assert.ok(machine.exitCode === null && Date.now() < deadline, `the throwaway Debian did not boot: ${said}`);
  }
  const vars = {
    ansible_host: '127.0.0.1',
    ansible_port: relay.address().port,
    ansible_user: 'root',
    ansible_ssh_private_key_file: key,
    ansible_ssh_common_args: `-o StrictHostKeyChecking=no -o UserKnownHostsFile=${join(share, 'known_hosts')}`,
  };
  return { share, vars };
}
