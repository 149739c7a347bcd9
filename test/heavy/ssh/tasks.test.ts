import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { AWKWARD_NAME, AWKWARD_TEXT, LEAVES_A_DAEMON, tolerated } from '../../builtin/support.ts';
import { atEnd } from '../../support/cleanup.ts';
import { freePort } from '../../support/sshd.ts';
import { ENDS_ITS_CONNECTION, HELLO, remote } from './support.ts';

test('files and commands cross one connection unharmed, past a chatty login', async (t) => {
  const big = randomBytes(20_000_000);
  const many = Object.fromEntries(Array.from({ length: 30 }, (_, index) => [`files/many/${index}`, `${index}`]));
  const { sshd, run } = await remote(t, {
    files: { 'files/big': big, ...many },
    config: ['ForceCommand echo welcome; echo notice >&2; eval "$SSH_ORIGINAL_COMMAND"'],
  });
  const tasks = [
    { copy: { content: AWKWARD_TEXT, dest: `~/${AWKWARD_NAME}`, mode: '0600' } },
    { copy: { src: 'big', dest: '$HOME/big' } },
    { copy: { src: 'many', dest: '~' } },
    { name: 'slurp', slurp: { src: `~/${AWKWARD_NAME}` } },
    { name: 'env', shell: 'printf %s "$TEXT"', environment: { TEXT: AWKWARD_TEXT }, changed_when: false },
    {
      name: 'ps',
      shell: 'ps -eo args | grep -c "hid[d]en-value" || :',
      environment: { X: 'hidden-value' },
      changed_when: false,
    },
  ];
  const { named } = await run(tasks);
  assert.equal(sshd.logins(), 1);
  assert.equal(readFileSync(join(sshd.home, AWKWARD_NAME), 'utf8'), AWKWARD_TEXT);
  assert.ok(readFileSync(join(sshd.home, 'big')).equals(big));
  assert.equal(readFileSync(join(sshd.home, 'many/29'), 'utf8'), '29');
  assert.equal(Buffer.from(named.slurp.result.content, 'base64').toString(), AWKWARD_TEXT);
  assert.deepEqual([named.env.result.stdout, named.env.result.stderr, named.ps.result.stdout], [AWKWARD_TEXT, '', '0']);
  assert.equal((await run(tasks)).recap.changed, 0);
});

for (const sessions of [1, 3]) {
  test(`with MaxSessions ${sessions}, commands wait their turn and each runs once`, async (t) => {
    const names = Array.from({ length: 20 }, (_, index) => `${index}`);
    const files = Object.fromEntries(names.map((name) => [`files/many/${name}`, name]));
    const { sshd, run } = await remote(t, { files, config: [`MaxSessions ${sessions}`] });
    const tasks = [{ copy: { src: 'many', dest: '~' } }, { shell: 'echo {{ item }} >> ~/order', loop: names }];
    await run(tasks);
    for (const name of names) assert.equal(readFileSync(join(sshd.home, 'many', name), 'utf8'), name);
    assert.equal(readFileSync(join(sshd.home, 'order'), 'utf8'), `${names.join('\n')}\n`);
    assert.match(sshd.log(), /no more sessions/);
    assert.equal(sshd.logins(), 1);
  });
}

test('a server that allows no session at all is given up on', async (t) => {
  const { run } = await remote(t, { config: ['MaxSessions 0'] });
  assert.match((await run(HELLO, { code: 2 })).errors[0], /opens no session.*MaxSessions/s);
});

test('a lost connection fails its command alone, and a timeout ends the remote program', async (t) => {
  const { sshd, run } = await remote(t);
  const { named } = await run(
    tolerated([
      { name: 'reboot', shell: ENDS_ITS_CONNECTION },
      { wait_for_connection: { timeout: 60 } },
      ...LEAVES_A_DAEMON,
      { name: 'signal', shell: 'kill -TERM $$' },
      { name: 'slow', shell: 'trap "touch ~/ended; exit" TERM; sleep 100 & wait', timeout: 3 },
      { name: 'ended', wait_for: { path: '~/ended', timeout: 30 } },
    ]),
  );
  assert.match(named.reboot.error, /was lost during a command/);
  assert.deepEqual([named.daemon.result.stdout, named.survivor.status], ['started', 'ok']);
  assert.ok(named.signal.result.rc >= 128);
  assert.match(named.slow.error, /timeout/);
  assert.equal(named.ended.status, 'ok');
  assert.equal(sshd.logins(), 2);
});

test('uri and wait_for look from the host', async (t) => {
  const { sshd, run } = await remote(t, { config: ['LogLevel DEBUG1'] });
  const server = createServer((_, response) => response.end('pong'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => server.close());
  const { port } = server.address();
  const { results } = await run([
    { uri: { url: `http://127.0.0.1:${port}`, return_content: true } },
    { wait_for: { port: sshd.port, search_regex: '(OpenSSH)' } },
    { wait_for: { port: await freePort(), state: 'stopped' } },
  ]);
  assert.deepEqual([results[0].content, results[1].match_groups], ['pong', ['OpenSSH']]);
  assert.match(sshd.log(), new RegExp(`target 127.0.0.1 port ${port}`));
});

const maySudo = spawnSync('sudo', ['-n', '-u', 'nobody', 'true']).status === 0;

test('become runs through the real sudo', { skip: !maySudo && 'sudo asks this user for a password' }, async (t) => {
  const { sshd, run } = await remote(t);
  const asNobody = { become: true, become_user: 'nobody' };
  const tasks = [
    { shell: { cmd: 'id -un; echo "$X"; cat', stdin: 'input' }, environment: { X: 'kept' }, ...asNobody },
    { copy: { content: 'x', dest: join(sshd.home, 'owned'), owner: 'nobody' }, become: true },
    ...tolerated([{ file: { path: join(sshd.home, 'owned'), state: 'absent' }, ...asNobody }]),
  ];
  // A password that sudo does not ask for must not end up in the command's input.
  for (const vars of [{ ...sshd.vars, ansible_become_password: 'unasked' }, { ansible_connection: 'local' }]) {
    const { results, errors } = await run(tasks, { vars });
    assert.deepEqual(results[0].stdout_lines, ['nobody', 'kept', 'input']);
    assert.equal(results[1].owner, 'nobody');
    assert.match(errors[0], /Permission denied/);
  }
});

test("sudo's prompt is answered on standard input, once", async (t) => {
  const { sshd, run } = await remote(t);
  const sudo = `#!/bin/sh
    if [ "$2" = -n ]; then echo 'sudo: a password is required' >&2; exit 1; fi
    while printf %s "$4" >&2; IFS= read -r given || exit 1; [ "$given" != "it's secret" ]; do echo Sorry >&2; done
    shift 7; exec "$@"`;
  writeFileSync(join(sshd.stubs, 'sudo'), sudo, { mode: 0o755 });
  const attempt = (password, code) =>
    run([{ command: { cmd: 'cat', stdin: 'input' }, become: true }], {
      vars: { ...sshd.vars, ansible_become_password: password },
      code,
    });
  const [result] = (await attempt("it's secret", 0)).results;
  assert.deepEqual([result.stdout, result.stderr], ['input', '']);
  assert.match((await attempt('not the one', 2)).errors[0], /sudo refused the password/);
  assert.match((await attempt(null, 2)).errors[0], /password is required.*ansible_become_password/);
});

test('meta: reset_connection logs in afresh', async (t) => {
  const { sshd, run } = await remote(t);
  await run([...HELLO, ...HELLO, { meta: 'reset_connection' }, ...HELLO]);
  assert.equal(sshd.logins(), 2);
});

test('a job outlives its connection', async (t) => {
  const { run } = await remote(t);
  const { results } = await run([
    {
      shell: 'until test -e ~/go; do sleep 0.1; done; cat',
      args: { stdin: 'kept' },
      async: 60,
      poll: 0,
      register: 'job',
    },
    { meta: 'reset_connection' },
    { shell: 'touch ~/go' },
    {
      async_status: { jid: '{{ job.ansible_job_id }}' },
      register: 'state',
      until: 'state is finished',
      delay: 0.1,
      retries: 500,
    },
  ]);
  assert.equal(results.at(-1).stdout, 'kept');
});
