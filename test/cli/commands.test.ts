import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { expectExit, ICHOR, ichor, scratch, writeFiles } from '../support/ichor.ts';

const project = () =>
  scratch({
    'playbooks/play.yaml': `
- name: Greet
  hosts: web
  tasks:
    - { name: Say hello, debug: { msg: "hello {{ port }}" }, tags: greeting }
    - { name: Leave a mark, command: touch mark, delegate_to: localhost }`,
    'inventory/play/hosts.ini': '[web]\nw[1:2] port=80 ansible_password=very-secret\n',
  });

test('the playbook and its inventory are found by name, and a pipe gets plain lines', async () => {
  const { stdout } = expectExit(
    await ichor(['run', 'playbook', 'play.yaml', '-t', 'greeting', '-l', 'w1'], { cwd: project() }),
    0,
  );
  assert.deepEqual(stdout.replace(/ \*+$/gm, '').split('\n'), [
    ...['PLAY [Greet]', '', 'TASK [Say hello]', 'ok: [w1]', '  hello 80', '', 'RECAP'],
    ...['w1 : ok=1  changed=0  held=0  deferred=0  skipped=0  failed=0', ''],
  ]);
});

test('bad usage exits 1 and says what to do', async () => {
  const cwd = project();
  for (const [args, message] of [
    [['run', 'nope.yaml'], /there is no playbook nope.yaml/],
    [['run', 'play.yaml', '--chek'], /Did you mean --check/],
    [['run', 'play.yaml', '--allow', 'restrat'], /did you mean restart/],
    [['run', 'play.yaml', '--tags', ''], /It is empty/],
    [['run', 'play.yaml', '--limit', ''], /limit/],
    [['run', 'play.yaml', '--fail-on-drift'], /needs --check/],
    [['run', 'play.yaml', '--replace', 'w3'], /no such host/],
  ]) {
    assert.match(expectExit(await ichor(args, { cwd }), 1).stderr, message);
  }
  assert.ok(!existsSync(join(cwd, 'playbooks/mark')) && !existsSync(join(cwd, 'mark')));
});

test('flags that npm kept for itself are refused, with the right line', () => {
  const cwd = project();
  writeFiles(cwd, { 'package.json': JSON.stringify({ scripts: { playbook: `node ${JSON.stringify(ICHOR)} run` } }) });
  const npm = (...args) => spawnSync('npm', ['run', 'playbook', ...args], { cwd, encoding: 'utf8' });
  const refused = npm('play.yaml', '--check', '--tags', 'greeting');
  assert.equal(refused.status, 1);
  assert.match(refused.stderr, /npm run playbook -- play.yaml --check --tags greeting\n/);
  assert.match(npm('--', 'play.yaml', '--check').stdout, /dry run/);
});

test('hosts, tasks and tags are listed without running anything', async () => {
  const { stdout } = await ichor(['run', 'play.yaml', '--list-hosts', '--list-tasks', '--list-tags'], {
    cwd: project(),
  });
  assert.match(
    stdout,
    /hosts \(2\):\n +w1\n +w2\n +tasks:\n +Say hello +\[greeting, debug\]\n.*\n +tags: command, debug, greeting\n$/,
  );
});

test('inventory shows groups and variables, but no password', async () => {
  const show = async (...flags) =>
    expectExit(await ichor(['inventory', 'play.yaml', ...flags], { cwd: project() }), 0).stdout;
  assert.match(await show('--graph'), /@all:\n.* {2}\|--@web:\n {2}\| {2}\|--w1\n/s);
  const { web, _meta } = JSON.parse(await show('--list'));
  assert.deepEqual([web.hosts, _meta.hostvars.w2], [['w1', 'w2'], { port: 80, ansible_password: '(redacted)' }]);
});

test('doc describes a task and suggests one for a misspelling; schema holds its parameters', async () => {
  assert.match((await ichor(['doc', 'ensure-vm'])).stdout, /^ {2}disks\..*size {2}\(/m);
  assert.match(expectExit(await ichor(['doc', 'ensure-mv']), 1).stderr, /did you mean ensure-vm/);
  const { definitions } = JSON.parse((await ichor(['schema'])).stdout);
  assert.ok('vmid' in definitions['task-ensure-vm'].anyOf[0].properties);
  assert.equal(definitions.task.properties['ansible.builtin.debug'].$ref, '#/definitions/task-debug');
});

test('init writes a project that validates, and overwrites nothing', async () => {
  const cwd = scratch();
  expectExit(await ichor(['init'], { cwd }), 0);
  assert.match(expectExit(await ichor(['validate', 'site.yaml'], { cwd }), 0).stdout, /no mistakes found/);
  expectExit(await ichor(['validate', 'restore.yaml', '-i', 'inventory/site', '-e', 'snapshot=etcd.db'], { cwd }), 0);
  writeFiles(cwd, { 'inventory/site/hosts.yaml': 'mine' });
  assert.match(expectExit(await ichor(['init'], { cwd }), 1).stderr, /would be overwritten/);
  assert.equal(readFileSync(join(cwd, 'inventory/site/hosts.yaml'), 'utf8'), 'mine');
});

test('bash completes commands, flags and playbooks', async () => {
  const { stdout: script } = await ichor(['completion', 'bash']);
  const complete = (...words) => {
    const line = `COMP_WORDS=(ichor ${words.join(' ')}); COMP_CWORD=${words.length}; _ichor; echo "\${COMPREPLY[*]}"`;
    return execFileSync('bash', ['-c', script + line], { cwd: project(), encoding: 'utf8' }).trim();
  };
  assert.deepEqual(
    [complete('val'), complete('run', '--sav'), complete('run', 'p')],
    ['validate', '--save-plan', 'play.yaml'],
  );
});
