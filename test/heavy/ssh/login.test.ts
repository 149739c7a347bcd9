import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect, createServer as createTcpServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { test } from 'node:test';
import ssh2 from 'ssh2';
import { forgetName } from '../../../lib/clients/ssh/known-hosts.ts';
import { atEnd } from '../../support/cleanup.ts';
import { writeFiles } from '../../support/ichor.ts';
import { freePort, makeKey, publicKey, startSshd } from '../../support/sshd.ts';
import { ENDS_ITS_CONNECTION, HELLO, remote } from './support.ts';

const withoutKey = ({ ansible_ssh_private_key_file: _, ...vars }) => vars;

test('a key may be text, locked, a default one or in the agent', async (t) => {
  const { sshd, folder, run } = await remote(t);
  const vars = withoutKey(sshd.vars);
  assert.match((await run(HELLO, { vars, code: 2 })).errors[0], /refused the login as .*no key found/);
  await run(HELLO, { vars: { ...vars, ansible_ssh_private_key: readFileSync(sshd.key, 'utf8') } });

  const locked = makeKey(join(folder, 'locked'), 'rsa', 'pass phrase');
  appendFileSync(sshd.authorizedKeys, `${publicKey(locked)}\n`);
  const lockedVars = { ...vars, ansible_private_key_file: '~/locked' };
  assert.match((await run(HELLO, { vars: lockedVars, code: 2 })).errors[0], /locked by a passphrase/);
  await run(HELLO, { vars: { ...lockedVars, ansible_private_key_passphrase: 'pass phrase' } });

  const env = { SSH_AUTH_SOCK: join(folder, 'agent') };
  const agent = spawn('ssh-agent', ['-D', '-a', env.SSH_AUTH_SOCK], { stdio: ['ignore', 'pipe', 'ignore'] });
  atEnd(t, () => agent.kill());
  await once(agent.stdout, 'data');
  const add = (...keys) => execFileSync('ssh-add', ['-q', ...keys], { env: { ...process.env, ...env } });
  add(sshd.key);
  await run(HELLO, { vars, env });

  // With more wrong keys than sshd has patience for, only IdentitiesOnly gets in.
  add('-D');
  add(...[1, 2, 3, 4, 5, 6, 7].map((index) => makeKey(join(folder, `wrong${index}`))), sshd.key);
  assert.match((await run(HELLO, { vars, env, code: 2 })).errors[0], /refused the login/);
  await run(HELLO, { vars: { ...vars, ansible_ssh_extra_args: `-o IdentitiesOnly=yes -i ${sshd.key}.pub` }, env });

  writeFiles(folder, { '.ssh/id_ed25519': readFileSync(sshd.key) });
  await run(HELLO, { vars, env: { SSH_AUTH_SOCK: join(folder, 'dead-agent') } });
});

test('a password is offered, and kept out of the output', async (t) => {
  // sshd would need a system account with a password, so this server is ssh2's own.
  const { sshd, run } = await remote(t);
  const server = new ssh2.Server({ hostKeys: [readFileSync(sshd.hostKeys.ed25519)] }, (client) => {
    client.on('error', () => {});
    client.on('authentication', (login) =>
      login.password === 'open-sesame' ? login.accept() : login.reject(['password']),
    );
    client.on('session', (accept) =>
      accept().on('exec', (start, _, { command }) => {
        const [channel, shell] = [start(), spawn('sh', ['-c', command])];
        channel.pipe(shell.stdin).on('error', () => {});
        shell.stdout.pipe(channel, { end: false });
        shell.on('close', (code) => {
          channel.exit(code);
          channel.end();
        });
      }),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => server.close());
  const vars = { ansible_host: '127.0.0.1', ansible_port: server.address().port };
  const { output } = await run([{ command: 'echo open-sesame' }], {
    vars: { ...vars, ansible_password: 'open-sesame' },
  });
  assert.doesNotMatch(output, /open-sesame/);
  assert.match(
    (await run(HELLO, { vars: { ...vars, ansible_password: 'wrong-one' }, code: 2 })).errors[0],
    /tried a password/,
  );
});

test('the configuration, jump hosts and guest_proxy lead to the host', async (t) => {
  const { sshd, folder, run } = await remote(t);
  const jump = await startSshd();
  atEnd(t, () => jump.stop());
  writeFiles(folder, {
    '.ssh/config': 'Include conf.d/*\nHost * !gate\n  Port 1\n  SendEnv LANG\n',
    '.ssh/conf.d/lab': [
      `Host box\n  HostName 127.0.0.1\n  Port ${sshd.port}\n  ProxyJump gate`,
      `Host gate\n  hostname=127.0.0.1\n  Port ${jump.port}\n  IdentityFile "${jump.key}"`,
      `Match host 127.0.0.1 originalhost box\n  IdentityFile ${sshd.key}\n`,
    ].join('\n'),
  });
  const jumps = async (vars) => {
    const before = jump.logins();
    await run([...HELLO, ...HELLO], { vars });
    return jump.logins() - before;
  };
  assert.equal(await jumps({}), 1);
  assert.equal(await jumps({ ansible_ssh_common_args: '-o ProxyJump=none' }), 0);
  assert.equal(await jumps({ ansible_ssh_common_args: `-J gate,${jump.user}@gate:${jump.port}` }), 2);
  const command = `ssh -W %h:%p -q -p ${jump.port} -i ${jump.key} 127.0.0.1`;
  assert.equal(await jumps({ ansible_ssh_common_args: `-o ProxyCommand="${command}"` }), 1);
  const refused = await run(HELLO, { vars: { ansible_ssh_extra_args: '-o PKCS11Provider=x' }, code: 2 });
  assert.match(refused.errors[0], /PKCS11Provider is not supported/);

  const asked = [];
  const proxy = createServer().on('connect', (request, socket) => {
    asked.push(request.url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(sshd.port, '127.0.0.1'), socket, () => {});
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => proxy.close());
  const guest_proxy = `http://127.0.0.1:${proxy.address().port}`;
  await run(HELLO, {
    vars: { ...sshd.vars, ansible_host: '192.0.2.7', ansible_port: 22, ansible_ssh_args: '-F none', guest_proxy },
  });
  assert.deepEqual(asked, ['192.0.2.7:22']);
});

test('a host behind a jump host that hangs up is noticed at once, during the login and during a command', async (t) => {
  const { sshd, run } = await remote(t);
  const jump = await startSshd();
  atEnd(t, () => jump.stop());
  const gate = `-o ProxyCommand="ssh -W %h:%p -p ${jump.port} -i ${jump.key} 127.0.0.1"`;
  const vars = { ...sshd.vars, ansible_ssh_common_args: gate };

  const rude = new ssh2.Server({ hostKeys: [readFileSync(sshd.hostKeys.ed25519)] });
  const server = createTcpServer((socket) => {
    socket.on('error', () => {});
    rude.once('connection', (client) => client.on('error', () => {}).on('authentication', () => socket.end()));
    rude.injectSocket(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => server.close());
  const login = await run(HELLO, { vars: { ...vars, ansible_port: server.address().port }, code: 2 });
  assert.match(login.errors[0], /the connection was closed/);

  const command = await run([{ shell: ENDS_ITS_CONNECTION }], { vars, code: 2 });
  assert.match(command.errors[0], /was lost during a command/);
});

test('known_hosts is honoured, and shared with OpenSSH', async (t) => {
  const { sshd, folder, run, knownHosts, name } = await remote(t, { hostKeyTypes: ['ed25519', 'ecdsa', 'rsa'] });
  const known = (text) => writeFiles(folder, { '.ssh/known_hosts': text });
  const withArgs = (args) => ({ ...sshd.vars, ansible_ssh_common_args: args });
  await run([{ file: { path: 'x', state: 'absent' } }], { args: ['--check'] });
  assert.equal(existsSync(knownHosts), false);
  assert.match(
    (await run(HELLO, { vars: withArgs('-o StrictHostKeyChecking=yes'), code: 2 })).errors[0],
    /is not known/,
  );

  await run(HELLO, { vars: withArgs('-o HashKnownHosts=yes') });
  assert.match(readFileSync(knownHosts, 'utf8'), /^\|1\|.*\n$/);
  assert.ok(execFileSync('ssh-keygen', ['-F', name, '-f', knownHosts]).includes(publicKey(sshd.hostKeys.ed25519)));

  for (const type of ['ecdsa', 'rsa']) {
    known(`# a comment\nother,${name} ${publicKey(sshd.hostKeys[type])}\n`);
    execFileSync('ssh-keygen', ['-q', '-H', '-f', knownHosts], { stdio: 'ignore' });
    await run(HELLO, { vars: withArgs('-o StrictHostKeyChecking=yes') });
  }

  const stale = `other,${name} ${publicKey(makeKey(join(folder, 'stale')))}\n`;
  known(stale);
  const logins = sshd.logins();
  const { errors } = await run([{ wait_for_connection: {} }], { code: 2 });
  assert.match(errors[0], /has changed.*known_hosts:1.*ssh-keygen -R/);
  assert.equal(sshd.logins(), logins);
  await run(HELLO, { vars: withArgs('-o StrictHostKeyChecking=no') });

  await run(HELLO, { vars: { ...sshd.vars, ssh_known_hosts_file: 'own/known_hosts' } });
  assert.equal(readFileSync(join(folder, 'own/known_hosts'), 'utf8'), `${name} ${publicKey(sshd.hostKeys.ed25519)}\n`);
  assert.equal(readFileSync(knownHosts, 'utf8'), stale);
  forgetName(knownHosts, name);
  assert.equal(readFileSync(knownHosts, 'utf8'), stale.replace(`,${name}`, ''));

  known(`@revoked * ${publicKey(sshd.hostKeys.ed25519)}\n`);
  assert.match((await run(HELLO, { vars: withArgs('-o StrictHostKeyChecking=no'), code: 2 })).errors[0], /is revoked/);
});

test('a host that does not answer fails a run and defers a dry run', async (t) => {
  const { sshd, run } = await remote(t);
  const vars = { ...sshd.vars, ansible_port: await freePort() };
  const tasks = [{ copy: { content: 'x', dest: 'x' } }];
  assert.match((await run(tasks, { vars, code: 2 })).errors[0], /cannot reach 127.0.0.1:\d+: connection refused/);
  assert.deepEqual((await run(tasks, { vars, args: ['--check'] })).statuses, ['deferred']);
});
