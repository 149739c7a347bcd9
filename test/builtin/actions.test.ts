import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { AWKWARD_TEXT, LEAVES_A_DAEMON, project, tolerated } from './support.ts';

test('variables are set, included, shown and asserted, in a dry run too', async () => {
  const { run } = project({
    'vars/sizes.yaml': { disk: '{{ 16 * 2 }}' },
    'vars/d/1.yml': { a: 1 },
    'vars/d/2.yml': { a: 2 },
  });
  const { named } = await run(
    [
      { set_fact: { list: [1, 2], cacheable: true } },
      { include_vars: { file: 'sizes.yaml', name: 'sizes' } },
      { include_vars: { dir: 'd' } },
      { add_host: { hostname: 'extra:2222', groups: 'one, two', colour: 'red' } },
      {
        name: 'msg',
        debug: { msg: ['{{ sizes.disk }}', '{{ a }}', '{{ groups.two }}', '{{ hostvars.extra.ansible_port }}'] },
      },
      { name: 'var', debug: { var: 'list[1]' } },
      { name: 'undefined', debug: { var: 'cacheable' } },
      { name: 'quiet', debug: { msg: 'x', verbosity: 1 } },
      { name: 'pause', pause: { minutes: 60 } },
      ...tolerated([
        { name: 'assert', assert: { that: ['a == 2', 'a > 5'], msg: 'too small' } },
        { name: 'fail', fail: {} },
      ]),
    ],
    { args: ['--check'] },
  );
  assert.deepEqual(named.msg.result.msg, [32, 2, ['extra'], 2222]);
  assert.equal(named.var.result['list[1]'], 2);
  assert.equal(named.undefined.result.cacheable, 'VARIABLE IS NOT DEFINED!');
  assert.deepEqual([named.quiet.status, named.pause.status], ['skipped', 'ok']);
  assert.deepEqual([named.assert.error, named.assert.result.assertion], ['too small', 'a > 5']);
  assert.equal(named.fail.error, 'Failed as requested from task');
});

test('an unknown value passes through set_fact and debug, and defers assert', async () => {
  const { statuses, results } = await project().run(
    [
      { slurp: { src: 'not-yet' }, register: 'read' },
      { set_fact: { later: '{{ read.content }}' } },
      { debug: { msg: '{{ later }}' } },
      { assert: { that: 'later == "x"' } },
    ],
    { args: ['--check'] },
  );
  assert.deepEqual(statuses, ['deferred', 'ok', 'ok', 'deferred']);
  assert.equal(results[2].msg, '(known after apply)');
});

test('command and shell keep text as text, and report as Ansible does', async () => {
  const { named } = await project({ 'sub/x': '' }).run(
    tolerated([
      {
        name: 'words',
        command: `printf [%s] 'a b' "c\\"d" e|f $GREETING $NOT_SET_ANYWHERE`,
        environment: { GREETING: 'h i' },
      },
      { name: 'argv', command: { argv: ['printf', '%s', AWKWARD_TEXT], expand_argument_vars: false } },
      { name: 'env', shell: 'printf %s "$TEXT"', environment: { TEXT: AWKWARD_TEXT } },
      { name: 'stdin', command: { cmd: 'cat', stdin: 'one\ntwo', strip_empty_ends: false } },
      { name: 'chdir', shell: { cmd: 'ls | cat', chdir: 'sub' } },
      { name: 'rc', shell: 'echo out; echo err >&2; exit 3' },
      { name: 'missing', command: 'no-such-program-here' },
      { name: 'slow', shell: 'sleep 600', timeout: 1 },
      { name: 'fraction', command: 'true', timeout: 60.0005 },
      { name: 'months', command: 'sleep 0.1', timeout: 9_999_999 },
      ...LEAVES_A_DAEMON,
      { name: 'zx fails', zx: 'await $`echo why >&2; exit 3`' },
      { name: 'zx typo', zx: { script: '\nconst x = ;' } },
    ]),
  );
  assert.equal(named.words.result.stdout, '[a b][c"d][e|f][h i][$NOT_SET_ANYWHERE]');
  assert.equal(named.argv.result.stdout, AWKWARD_TEXT);
  assert.equal(named.env.result.stdout, AWKWARD_TEXT);
  assert.deepEqual([named.stdin.result.stdout, named.stdin.result.stdout_lines], ['one\ntwo\n', ['one', 'two']]);
  assert.equal(named.chdir.result.stdout, 'x');
  const { rc, stdout, stderr } = named.rc.result;
  assert.deepEqual([named.rc.status, rc, stdout, stderr], ['failed', 3, 'out', 'err']);
  assert.equal(named.missing.result.rc, 2);
  assert.match(named.slow.error, /timeout/);
  assert.deepEqual([named.fraction.status, named.months.status], ['changed', 'changed']);
  assert.equal(named['zx fails'].result.stderr, 'why\na command exited with 3');
  assert.match(named['zx typo'].error, /^line 2 of the script/);
  assert.deepEqual([named.daemon.result.stdout, named.survivor.status], ['started', 'ok']);
});

test('guards make commands and zx scripts predictable and idempotent', async () => {
  const { folder, run } = project({
    'old.log': '',
    'files/helper.ts': 'export const shout = (word: string): string => word.toUpperCase();',
    'files/write.ts':
      "import { shout } from './helper.ts';\nawait fs.writeFile('c', shout(argv._[0]) + path.basename(__dirname));",
  });
  const tasks = [
    { command: { cmd: 'touch "a 1.done"', creates: 'a *.done' } },
    { shell: { cmd: 'rm old.log', removes: '*.log' } },
    { zx: { script: `await $\`echo \${process.env.WORD} > b\``, creates: 'b' }, environment: { WORD: 'x; y' } },
    { zx: { file: 'write.ts', argv: ['hi'], unless: 'grep -q HI c' } },
    { command: 'touch always' },
  ];
  const changed = ['changed', 'changed', 'changed', 'changed'];
  assert.deepEqual((await run(tasks, { args: ['--check'] })).statuses, [...changed, 'skipped']);
  assert.deepEqual(
    ['a 1.done', 'b', 'c', 'always'].filter((name) => existsSync(join(folder, name))),
    [],
  );
  assert.deepEqual((await run(tasks)).statuses, [...changed, 'changed']);
  assert.deepEqual(
    ['b', 'c'].map((name) => readFileSync(join(folder, name), 'utf8')),
    ['x; y\n', 'HIfiles'],
  );
  assert.deepEqual((await run(tasks)).statuses, ['ok', 'ok', 'ok', 'ok', 'changed']);
});

test('a parameter that we lack, and a mode without its zero, are refused before anything runs', async () => {
  const { folder, run } = project();
  const { output } = await run(
    [{ command: 'touch ran' }, { copy: { content: 'x', dest: 'x', seuser: 'u' } }, { file: { path: 'x', mode: 644 } }],
    { code: 1 },
  );
  assert.match(output, /seuser/);
  assert.match(output, /0644/);
  assert.equal(existsSync(join(folder, 'ran')), false);
});

test('prune lists, holds and then removes what the playbook no longer names', async () => {
  const { folder, run } = project({
    'notes/kept': '',
    'notes/stray': '',
    'tasks/note.js': `
      import { defineTask, z } from 'ichor';
      import { fs } from 'zx';
      export default defineTask({
        name: 'note', summary: 'A note.', params: z.strictObject({ name: z.string() }),
        id: ({ name }) => name,
        observe: async ({ name }) => fs.existsSync('notes/' + name) || null,
        plan: ({ name }, there) => (there ? [] : [{ action: 'create', resource: name, risk: 'safe' }]),
        apply: ({ name }) => fs.writeFile('notes/' + name, ''),
        remove: ({ name }) => fs.rm('notes/' + name),
        list: async () => fs.readdirSync('notes').map((name) => ({ name })),
      });`,
  });
  const tasks = [{ note: { name: 'kept' } }, { prune: { tasks: 'note' } }];
  assert.deepEqual((await run(tasks, { args: ['--check'] })).results[1].removed, ['stray']);
  assert.deepEqual((await run(tasks, { code: 3 })).statuses, ['ok', 'held']);
  assert.deepEqual((await run(tasks, { args: ['--allow', 'destroy'] })).statuses, ['ok', 'changed']);
  assert.deepEqual(readdirSync(join(folder, 'notes')), ['kept']);
});
