import assert from 'node:assert/strict';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { writeFiles } from '../support/ichor.ts';
import { AWKWARD_NAME, project } from './support.ts';

const path = `./${AWKWARD_NAME}`;
const edits = (state) => [
  { lineinfile: { path, regexp: '^port=', line: 'port=6443', state, create: true, mode: '0644' } },
  { lineinfile: { path, line: '{{ item }}', state }, loop: ['$HOME `id`'] },
  { blockinfile: { path, block: 'a\nb', state } },
  { replace: { path, regexp: '^swap=on$', replace: 'swap=off' } },
];

test('edits of one file are planned on top of each other, so that a saved plan holds', async () => {
  const { folder, run } = project();
  const content = () => readFileSync(join(folder, path), 'utf8');
  const applyPlan = async (tasks) => {
    const planned = await run(tasks, { args: ['--diff', '--save-plan', 'plan.json'] });
    assert.deepEqual((await run(tasks, { args: ['--diff', '--plan', 'plan.json'] })).changes, planned.changes);
    assert.deepEqual((await run(tasks)).changes, []);
    return planned.statuses;
  };
  await run(edits('present'), { args: ['--check'] });
  assert.ok(!existsSync(join(folder, path)));

  assert.deepEqual(await applyPlan(edits('present')), ['changed', 'changed', 'changed', 'ok']);
  const block = '# BEGIN ANSIBLE MANAGED BLOCK\na\nb\n# END ANSIBLE MANAGED BLOCK\n';
  assert.equal(content(), `port=6443\n$HOME \`id\`\n${block}`);

  writeFiles(folder, { [path]: `swap=on\n${content().replace('6443', '1').replace('\nb\n', '\n')}` });
  assert.deepEqual(await applyPlan(edits('present')), ['changed', 'ok', 'changed', 'changed']);
  await applyPlan(edits('absent'));
  assert.equal(content(), 'swap=off\n');
});

test('a dry run edits what copy would have written', async () => {
  const tasks = [{ copy: { dest: 'f', content: 'a=1\n' } }, { lineinfile: { path: 'f', regexp: '^a=', line: 'a=2' } }];
  const { changes } = await project().run(tasks, { args: ['--check', '--diff'] });
  assert.deepEqual(changes[1].diff, { before: 'a=1\n', after: 'a=2\n' });
});

test('hosts may each add a line to one file', async () => {
  const { folder, run } = project({ f: '' });
  await run([{ lineinfile: { path: 'f', line: '{{ inventory_hostname }}' }, delegate_to: 'localhost' }], {
    hosts: 'all',
    args: ['-i', 'a,b,c,'],
  });
  assert.deepEqual(readFileSync(join(folder, 'f'), 'utf8').split('\n').sort(), ['', 'a', 'b', 'c']);
});

test('line ends, bytes that are not UTF-8, the mode and each backup are kept', async () => {
  const { folder, run } = project({ windows: 'a=1\r\nb=1\r\n', latin: Buffer.from('caf\xe9=1\n', 'latin1') });
  const tasks = [
    { file: { path: 'windows', mode: '0640' } },
    { lineinfile: { path: 'windows', regexp: '^a=1$', line: 'a=2', backup: true } },
    { replace: { path: 'windows', regexp: '^b=1$', replace: 'b=2', backup: true } },
    { lineinfile: { path: 'latin', line: 1.5 } },
    { lineinfile: { path: 'latin', line: 'ü' }, ignore_errors: true },
  ];
  const { results, errors } = await run(tasks);
  const read = (name) => readFileSync(join(folder, name), 'latin1');
  assert.deepEqual([read('windows'), read('latin')], ['a=2\r\nb=2\r\n', 'caf\xe9=1\n1.5\n']);
  assert.deepEqual([results[1].backup, results[2].backup_file].map(read), ['a=1\r\nb=1\r\n', 'a=2\r\nb=1\r\n']);
  assert.equal(statSync(join(folder, 'windows')).mode & 0o777, 0o640);
  assert.match(errors[0], /not UTF-8/);
});

test('an edit that never settles is made once in each run', async () => {
  const { folder, run } = project({ f: 'a\n' });
  for (const _ of [1, 2]) await run([{ replace: { path: 'f', regexp: '^a', replace: 'aa' } }]);
  assert.equal(readFileSync(join(folder, 'f'), 'utf8'), 'aaa\n');
});

test('reboot does not restart the controller', async () => {
  const { errors } = await project().run([{ reboot: { reboot_command: 'true' } }], { code: 2 });
  assert.match(errors[0], /the machine that ichor runs on/);
});

test('a parameter that is null counts as left out', async () => {
  const tasks = [
    { copy: { dest: 'f', content: 'a', owner: null, mode: '{{ none }}' } },
    { lineinfile: { path: 'f', line: 'b', regexp: null } },
  ];
  assert.deepEqual((await project().run(tasks)).statuses, ['changed', 'changed']);
});
