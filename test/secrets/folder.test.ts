import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { generateIdentity, identityToRecipient } from 'age-encryption';
import { expectExit, ichor, scratch, writeFiles } from '../support/ichor.ts';

const FOLDER = 'inventory/.ichor/lab';
const SECRET = 'correct-horse-battery';

function project(files = {}) {
  return scratch({
    'inventory/hosts.yaml': 'all: { hosts: { a: {} }, vars: { cluster_name: lab } }',
    'play.yaml': `
- hosts: all
  tasks:
    - keep: { text: "{{ text | default('${SECRET}') }}" }
      register: kept
    - debug: { msg: "it is {{ kept.stored }}, or {{ kept.stored | b64encode }}" }`,
    'tasks/keep.js': `
import { defineTask, z } from 'ichor';
export default defineTask({
  name: 'keep', summary: 'Keeps a secret.', lifetime: 'credential',
  params: z.strictObject({ text: z.string() }),
  id: () => 'secret',
  observe: async (_, ctx) => (await ctx.secrets()).read('secret'),
  plan: ({ text }, stored) => (stored === text ? [] : [{ action: 'create', resource: 'secret', risk: 'safe' }]),
  apply: async ({ text }, _, ctx) => (await ctx.secrets()).write('secret', text),
  result: (_, stored) => ({ stored: stored ?? '' }),
});`,
    ...files,
  });
}

const run = async (cwd, code, flags = [], env = {}) =>
  expectExit(await ichor(['run', 'play.yaml', '--json', '-vvv', ...flags], { cwd, env }), code);
const git = (cwd, ...args) =>
  execFileSync('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], {
    cwd,
    encoding: 'utf8',
    stdio: 'pipe',
  });
const contents = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => statSync(join(folder, name)).isFile())
    .map((name) => readFileSync(join(folder, name), 'utf8'));

test('secrets are private, ignored by git, redacted, and moved aside rather than overwritten', async () => {
  const cwd = project();
  const first = await run(cwd, 0);
  assert.equal(first.tasks[1].result.msg, 'it is (redacted), or (redacted)');
  assert.ok(!first.output.includes(SECRET));
  assert.equal(statSync(join(cwd, FOLDER)).mode & 0o777, 0o700);
  assert.equal(statSync(join(cwd, FOLDER, 'secret')).mode & 0o777, 0o600);
  git(cwd, 'init');
  assert.doesNotMatch(git(cwd, 'status', '--porcelain', '-uall'), /\.ichor/);

  await run(cwd, 0, ['-e', 'text=another-secret']);
  assert.deepEqual(contents(join(cwd, FOLDER, 'aside')), [SECRET]);
});

test('a version 1 folder opens; a later one, or that of another cluster, is refused', async () => {
  const cwd = project({ [`${FOLDER}/secret`]: SECRET, [`${FOLDER}/format.json`]: '{"version": 1, "cluster": "lab"}' });
  assert.equal((await run(cwd, 0)).recap.changed, 0);
  const other = await run(cwd, 1, ['-e', 'cluster_name=prod', '--secrets-dir', FOLDER]);
  assert.match(other.stderr, /holds the secrets of the cluster lab, not prod/);
  writeFiles(cwd, { [`${FOLDER}/format.json`]: '{"version": 2, "cluster": "lab"}' });
  assert.match((await run(cwd, 1)).stderr, /format version 2/);
});

test('an encrypted folder is committed, and a fresh clone with the key carries on', async () => {
  const [key, secondKey] = [await generateIdentity(), await generateIdentity()];
  const setRecipients = async (cwd, keys) =>
    writeFiles(cwd, {
      'inventory/group_vars/all.yaml': { secrets_recipients: await Promise.all(keys.map(identityToRecipient)) },
    });
  const cwd = project({ [`${FOLDER}/secret`]: SECRET });
  await setRecipients(cwd, [key]);
  assert.match((await run(cwd, 1, [], { ICHOR_AGE_KEY: secondKey })).stderr, /age key does not open/);
  assert.ok(contents(join(cwd, FOLDER)).includes(SECRET), 'a key that could not read it back encrypts nothing');
  assert.equal((await run(cwd, 0, [], { ICHOR_AGE_KEY: key })).recap.changed, 0);
  assert.ok(!contents(join(cwd, FOLDER)).join().includes(SECRET));

  await setRecipients(cwd, [key, secondKey]);
  await run(cwd, 0, [], { ICHOR_AGE_KEY: key });
  const clone = scratch();
  for (const args of [['init'], ['add', '-A'], ['commit', '-m', 'All'], ['clone', '.', clone]]) git(cwd, ...args);
  assert.match((await run(clone, 2, ['--check'])).errors[0], /an age key is needed/);
  writeFiles(clone, { key: `# a comment\n${secondKey}\n` });
  const carriedOn = await run(clone, 0, ['--age-key-file', 'key']);
  assert.equal(carriedOn.recap.changed, 0);
  assert.ok(!carriedOn.output.includes(SECRET));
});
