import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { project } from '../../builtin/support.ts';
import { scratch } from '../../support/ichor.ts';

const FILES = {
  'files/one': 'one\n',
  'files/tree/a/b': 'b',
  'templates/t.j2': '{{ ansible_managed }}\n{% if true %}\nyes\n{% endif %}\n',
};

const STEPS = [
  { file: { path: 'out/a/b', state: 'directory', mode: 'u=rwx,g=rx,o=' } },
  { copy: { src: 'one', dest: 'out/a', mode: 'a+x' } },
  { copy: { src: 'one', dest: 'out/a/one' } },
  { copy: { src: 'tree', dest: 'out/t1', mode: '0600', directory_mode: '0711' } },
  { copy: { src: 'tree/', dest: 'out/t2' } },
  { copy: { content: { b: [1, true, null], a: 'é' }, dest: 'out/json' } },
  { copy: { content: 'other', dest: 'out/json', force: false, mode: '0600' } },
  { copy: { src: 'out/json', remote_src: true, dest: 'out/json2' } },
  { template: { src: 't.j2', dest: 'out/t', newline_sequence: '\r\n' } },
  { file: { src: 'json', dest: 'out/link', state: 'link' } },
  { copy: { content: 'through', dest: 'out/link', follow: true } },
  { file: { src: 't', dest: 'out/link', state: 'link' } },
  { copy: { content: 'over', dest: 'out/link' } },
  { file: { src: 'out/json2', dest: 'out/hard', state: 'hard' } },
  { file: { path: 'out/t1', recurse: true, mode: 'g+rX' } },
  { file: { path: 'out/touched', state: 'touch', mode: '04750' } },
  { file: { path: 'out/touched', state: 'touch' } },
  { file: { path: 'out/t2/a', state: 'absent' } },
  { file: { path: 'out/none', state: 'absent' } },
  { file: { src: 't', dest: 'out/link2', state: 'link' } },
  { stat: { path: 'out/touched' } },
  { stat: { path: 'out/link2' } },
  { stat: { path: 'out/link2', follow: true, checksum_algorithm: 'sha256' } },
  { stat: { path: 'out/none' } },
  { slurp: { src: 'out/t' } },
  { command: { cmd: `printf '%s\\n' "a b" c\\ d '$UNSET_HERE' > e`, chdir: 'out' } },
  { command: { cmd: 'false', creates: 'out/j*n' } },
  { shell: { cmd: 'cat; echo err >&2; exit 4', stdin: 'in' } },
  { command: 'no-such-program-here' },
];

const FIELDS = "['changed', 'failed', 'rc', 'stdout_lines', 'content']";
const STAT =
  "['exists', 'path', 'mode', 'isreg', 'islnk', 'isuid', 'xgrp', 'pw_name', 'size', 'checksum', 'lnk_target']";
const shown = (result, fields) => `{% for f in ${fields} %} {{ ${result}[f] | default('-') }}{% endfor %}`;
const TASKS = [
  ...STEPS.map((step, index) => ({ ...step, register: `r${index}`, ignore_errors: true })),
  {
    copy: {
      dest: 'results',
      content: STEPS.map((_, i) => `${i}${shown(`r${i}`, FIELDS)}${shown(`r${i}.stat`, STAT)}.`).join('\n'),
    },
  },
];

function outcome(folder) {
  const listing = 'find out -printf "%p %y %m %n %l\\n" | sort; find out -type f | sort | xargs tail -vn +1';
  return [
    readFileSync(join(folder, 'results'), 'utf8'),
    execFileSync('sh', ['-c', listing], { cwd: folder }).toString(),
  ]
    .join('\n')
    .split('\n');
}

test('the built-in tasks leave the files and results that ansible-playbook does', async () => {
  const ours = project(FILES);
  await ours.run(TASKS);
  const theirs = scratch({ ...FILES, 'play.yaml': readFileSync(join(ours.folder, 'play.yaml')) });
  const env = { ...process.env, HOME: theirs, LC_ALL: 'C.UTF-8' };
  execFileSync('ansible-playbook', ['play.yaml'], { cwd: theirs, env, stdio: 'ignore' });
  assert.deepEqual(outcome(ours.folder), outcome(theirs));
});
