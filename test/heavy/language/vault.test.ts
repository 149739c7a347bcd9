import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { before, describe, it } from 'node:test';
import { refusalsOf, sourceFiles } from '../../playbook/support.ts';
import { expectExit, ichor, scratch, writeFiles } from '../../support/ichor.ts';
import { programOnPath } from '../../support/programs.ts';

const PASSWORD = 'pâss phrase';
const cwd = scratch({
  password: `${PASSWORD}\n`,
  wrong: 'another',
  hosts: '[g]\nh ansible_connection=local',
  'group_vars/all.yml': 'in_file: { nested: [sécret-in-file] }\npin: 904117\n',
  'labelled.yml': 'labelled: exactly-16-bytes',
  'broken.yml': 'a: !leaked-tag x\n',
  'site.yml': [
    {
      hosts: 'h',
      tasks: [
        { assert: { that: ["in_file.nested[0] | reverse == 'elif-ni-tercés'", 'inline | length == 13'] } },
        { debug: { msg: '{{ in_file }} {{ inline }} {{ pin }}' } },
      ],
    },
  ],
});
const path = (name) => join(cwd, name);
const run = (...args) => ichor(['run', 'site.yml', '-i', 'hosts', '-vvv', ...args], { cwd });

function vault(...args) {
  const env = { ...process.env, LC_ALL: 'C.UTF-8', ANSIBLE_HOME: scratch() };
  return execFileSync(programOnPath('ansible-vault'), args, { cwd, env, encoding: 'utf8' });
}

describe('what the real ansible-vault encrypted', () => {
  before(() => {
    vault('encrypt', '--vault-password-file', 'password', 'group_vars/all.yml', 'broken.yml');
    vault('encrypt', '--vault-id', 'prod@password', 'labelled.yml');
    const inline = vault('encrypt_string', '--vault-password-file', 'password', '--name', 'inline', 'secret-inline');
    writeFiles(cwd, { 'host_vars/h.yml': inline });
  });

  it('is decrypted for a run and redacted from its output', async () => {
    const { output } = expectExit(await run('--vault-password-file', 'password'), 0);
    assert.match(output, /redacted/);
    assert.doesNotMatch(output, /sécret-in-file|secret-inline|904117/);
  });

  it('stops the run before it starts without the right password', async () => {
    assert.match(expectExit(await run(), 1).output, /--vault-password-file.*--ask-vault-pass/);
    assert.match(expectExit(await run('--vault-password-file', 'wrong'), 1).output, /password is wrong/);
  });

  it('asks for a password for a !vault value only if the value is used', async () => {
    const play = (msg) => [{ hosts: 'localhost', vars_files: [path('host_vars/h.yml')], tasks: [{ debug: { msg } }] }];
    const folder = scratch({ 'used.yml': play('{{ inline }}'), 'unused.yml': play('plain') });
    assert.match(expectExit(await ichor(['run', 'used.yml'], { cwd: folder }), 1).output, /h.yml:1.*--ask-vault-pass/s);
    expectExit(await ichor(['run', 'unused.yml'], { cwd: folder }), 0);
  });

  it('is read in format 1.2, with CRLF, by whichever password fits', () => {
    const text = readFileSync(path('labelled.yml'), 'utf8');
    assert.match(text, /^\$ANSIBLE_VAULT;1.2;AES256;prod\n/);
    writeFiles(cwd, { 'crlf.yml': text.replaceAll('\n', '\r\n') });
    const files = sourceFiles('another', PASSWORD);
    assert.deepEqual(files.readVars(path('crlf.yml')), { labelled: 'exactly-16-bytes' });
    assert.deepEqual(files.secrets, ['exactly-16-bytes']);
  });

  it('is refused when altered or cut short', async () => {
    const text = readFileSync(path('labelled.yml'), 'utf8').trimEnd();
    writeFiles(cwd, { altered: text.slice(0, -2) + (text.endsWith('30') ? '31' : '30'), short: text.slice(0, 120) });
    const read = async (name) => (await refusalsOf(() => sourceFiles(PASSWORD).readVars(path(name)))).join();
    assert.match(await read('altered'), /was altered/);
    assert.match(await read('short'), /damaged/);
  });

  it('is not quoted when it holds a mistake', async () => {
    const args = ['-e', '@broken.yml', '--vault-password-file', 'password'];
    const { output } = expectExit(await run(...args), 1);
    assert.match(output, /ansible-vault edit/);
    assert.doesNotMatch(output, /leaked/);
  });
});
