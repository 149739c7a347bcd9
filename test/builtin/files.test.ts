import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import {
  chmodSync,
  existsSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { quote } from '../../lib/clients/host/quote.ts';
import { splitWords } from '../../lib/clients/ssh/words.ts';
import { applyMode } from '../../tasks/builtin/files/mode.ts';
import { scratch } from '../support/ichor.ts';
import { AWKWARD_NAME, AWKWARD_TEXT, project, tolerated } from './support.ts';

const modeOf = (...path) => (statSync(join(...path)).mode & 0o7777).toString(8);
const textOf = (...path) => readFileSync(join(...path), 'utf8');

test('files are foreseen, made, left alone, mended and removed', async () => {
  const big = randomBytes(600_000);
  const { folder, run } = project({
    'files/big.bin': big,
    'files/tree/a/b': 'b',
    'templates/t.j2': 'port={{ 6000 + 443 }}\n',
  });
  const out = join(folder, 'out');
  const tasks = [
    { file: { path: 'out/deep', state: 'directory', mode: '0750' } },
    { name: 'text', copy: { content: AWKWARD_TEXT, dest: `out/${AWKWARD_NAME}`, mode: 'u=rw,go=' } },
    { copy: { src: 'big.bin', dest: 'out/new/' } },
    { copy: { src: 'tree', dest: 'out', directory_mode: '0700' } },
    {
      name: 'template',
      template: { src: 't.j2', dest: 'out/t', mode: '0640', backup: true, validate: 'grep -q port %s' },
    },
    { file: { src: 't', dest: 'out/link', state: 'link', force: true } },
    { file: { path: 'out/empty', state: 'touch', access_time: 'preserve', modification_time: 'preserve' } },
  ];
  const all = (status) => tasks.map(() => status);
  const foreseen = await run(tasks, { args: ['--check', '--diff'] });
  assert.deepEqual(foreseen.statuses, all('changed'));
  assert.equal(foreseen.named.text.result.mode, '0600');
  assert.doesNotMatch(foreseen.output, /second line/, 'a private file has no diff');
  assert.equal(existsSync(out), false);

  assert.deepEqual((await run(tasks)).statuses, all('changed'));
  assert.equal(textOf(out, AWKWARD_NAME), AWKWARD_TEXT);
  assert.ok(readFileSync(join(out, 'new/big.bin')).equals(big));
  assert.deepEqual(
    [textOf(out, 'tree/a/b'), textOf(out, 't'), readlinkSync(join(out, 'link'))],
    ['b', 'port=6443\n', 't'],
  );
  assert.deepEqual(
    ['.', 'deep', AWKWARD_NAME, 'tree/a', 't'].map((name) => modeOf(out, name)),
    ['750', '750', '600', '700', '640'],
  );
  assert.deepEqual((await run(tasks)).statuses, all('ok'));

  writeFileSync(join(out, 't'), 'port=1\n');
  chmodSync(join(out, AWKWARD_NAME), 0o666);
  const mended = await run(tasks, { args: ['--diff'] });
  assert.deepEqual(
    mended.changes.map(({ field }) => field),
    ['mode', 'content'],
  );
  assert.deepEqual(mended.named.template.changes[0].diff, { before: 'port=1\n', after: 'port=6443\n' });
  assert.equal(textOf(folder, mended.named.template.result.backup_file), 'port=1\n');

  const removal = { file: { path: 'out', state: 'absent' } };
  assert.deepEqual((await run([removal, removal])).statuses, ['changed', 'ok']);
  assert.equal(existsSync(out), false);
});

test('nothing is lost to a failed validation, a link or a path of the wrong kind', async () => {
  const { folder, run } = project({ 'd/keep': 'old', 'd/full/x': 'x' });
  chmodSync(join(folder, 'd/keep'), 0o604);
  const { named } = await run(
    tolerated([
      { name: 'invalid', copy: { content: 'new', dest: 'd/keep', validate: 'grep -q nothing %s' } },
      { name: 'unforced', copy: { content: 'new', dest: 'd/keep', force: false } },
      { name: 'not a folder', file: { path: 'd/keep', state: 'directory' } },
      { name: 'link over file', file: { path: 'd/keep', src: 'full', state: 'link' } },
      { name: 'link over folder', file: { path: 'd/full', src: 'keep', state: 'link', force: true } },
      { name: 'no folder', copy: { content: 'x', dest: 'd/none/x' } },
      { name: 'dot', file: { path: 'd/full/.', state: 'absent' } },
      { file: { path: 'd/to-full', src: 'full', state: 'link' } },
      { file: { path: 'd/to-full/', state: 'absent' } },
      { name: 'slurp', slurp: { path: 'd/keep' } },
      { copy: { content: { a: [1, 'é'] }, dest: 'd/keep' } },
      { copy: { src: 'd/keep', remote_src: true, dest: 'd/full', mode: 'preserve' } },
      { file: { path: 'd/full', recurse: true, mode: 'o=' } },
      { name: 'touch', file: { path: 'd/keep', state: 'touch' } },
    ]),
  );
  assert.match(named.invalid.error, /validation refused/);
  assert.deepEqual([named.unforced.status, named.touch.status], ['ok', 'changed']);
  assert.match(named['not a folder'].error, /is a file, not a directory/);
  assert.match(named['link over file'].hint, /force/);
  assert.match(named['link over folder'].error, /not empty/);
  assert.match(named['no folder'].error, /d\/none does not exist/);
  assert.match(named.dot.error, /refusing/);
  assert.equal(named.slurp.result.content, btoa('old'));
  assert.deepEqual(readdirSync(join(folder, 'd'), { recursive: true }).sort(), ['full', 'full/keep', 'full/x', 'keep']);
  assert.equal(textOf(folder, 'd/full/keep'), '{"a": [1, "\\u00e9"]}');
  assert.deepEqual([modeOf(folder, 'd/keep'), modeOf(folder, 'd/full/keep')], ['604', '600']);
});

test('stat describes files, folders and links, in a dry run too', async () => {
  const { folder, run } = project({ [AWKWARD_NAME]: 'abc' });
  chmodSync(join(folder, AWKWARD_NAME), 0o640);
  utimesSync(join(folder, AWKWARD_NAME), 1000, 2000);
  symlinkSync(AWKWARD_NAME, join(folder, 'link'));
  symlinkSync('nowhere', join(folder, 'broken'));
  const asked = [
    { path: AWKWARD_NAME },
    { path: 'link' },
    { path: 'link', follow: true, checksum_algorithm: 'md5' },
    { path: '~' },
    { path: 'broken', follow: true },
    { path: 'no/such' },
  ];
  const { results } = await run(
    asked.map((stat) => ({ stat })),
    { args: ['--check'] },
  );
  const [file, link, followed, home, ...missing] = results.map(({ stat }) => stat);
  assert.deepEqual(
    [file.isreg, file.mode, file.size, file.mtime, file.rgrp, file.wgrp],
    [true, '0640', 3, 2000, true, false],
  );
  assert.equal(file.checksum, 'a9993e364706816aba3e25717850c26c9cd0d89d');
  assert.deepEqual([link.islnk, link.lnk_target, link.checksum], [true, AWKWARD_NAME, undefined]);
  assert.equal(link.lnk_source, realpathSync(join(folder, 'link')));
  assert.deepEqual(
    [followed.path, followed.isreg, followed.checksum],
    ['link', true, '900150983cd24fb0d6963f7d28e17f72'],
  );
  assert.deepEqual([home.path, home.isdir, home.executable], [folder, true, true]);
  assert.deepEqual(missing, [{ exists: false }, { exists: false }]);
});

test('symbolic modes mean what they mean to chmod', () => {
  const letters = (all) => fc.subarray([...all]).map((some) => some.join(''));
  const clause = fc.tuple(
    letters('ugo'),
    fc.constantFrom(...'+-='),
    fc.oneof(letters('rwx'), fc.constantFrom(...'ugoX')),
  );
  const mode = fc.array(
    clause.map((parts) => parts.join('')),
    { minLength: 1, maxLength: 3 },
  );
  const cases = fc.sample(
    fc.tuple(
      fc.nat(0o777),
      mode.map((clauses) => clauses.join(',')),
    ),
    { seed: 3, numRuns: 100 },
  );
  const folder = scratch(Object.fromEntries(cases.map((_, index) => [index, ''])));
  for (const [index, [bits]] of cases.entries()) chmodSync(join(folder, `${index}`), bits);
  const script = cases.map(([, symbolic], index) => `chmod -- ${symbolic} ${index}`).join('\n');
  execFileSync('sh', ['-c', `umask 022\n${script}\n:`], { cwd: folder, stdio: 'ignore' });
  for (const [index, [bits, symbolic]] of cases.entries()) {
    assert.equal(
      applyMode(symbolic, bits, false, 0o022).toString(8),
      modeOf(folder, `${index}`),
      `${bits.toString(8)} ${symbolic}`,
    );
  }
});

test('any text survives quoting, for the shell and for our own splitter', () => {
  const words = fc.sample(fc.string({ unit: fc.constantFrom(...`'"\\ \n\t$\`a*!é;#`) }), { seed: 3, numRuns: 300 });
  const line = words.map(quote).join(' ');
  assert.deepEqual(splitWords(line), words);
  assert.deepEqual(
    execFileSync('sh', ['-c', `printf '%s\\0' ${line}`], { encoding: 'utf8' })
      .split('\0')
      .slice(0, -1),
    words,
  );
});
