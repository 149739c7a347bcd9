import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import { casesIn, messagesByHost } from '../../language/cases.ts';
import { ROOT, scratch } from '../../support/ichor.ts';
import { programOnPath } from '../../support/programs.ts';

const env = {
  ...process.env,
  LC_ALL: 'C.UTF-8',
  PYTHONDONTWRITEBYTECODE: '1',
  ANSIBLE_HOME: scratch(),
  // Left to itself Ansible takes the newest name on PATH, which may be a version manager's stub.
  ANSIBLE_PYTHON_INTERPRETER: '/usr/bin/python3',
  // With more forks, hosts join a group in the order in which their processes happen to end.
  ANSIBLE_FORKS: '1',
  ANSIBLE_CALLBACK_PLUGINS: join(ROOT, 'test/heavy/language/callbacks'),
  ANSIBLE_STDOUT_CALLBACK: 'messages',
};

describe('the language cases record what the real ansible-playbook does', () => {
  for (const { name, cwd, args, record, expected } of casesIn('language-cases')) {
    it(name, () => {
      const options = { cwd, env, encoding: 'utf8', timeout: 170_000 };
      const run = spawnSync(programOnPath('ansible-playbook'), ['playbook.yaml', ...args], options);
      assert.ok(run.status === 0 || run.status === 2, run.stderr);
      const lines = run.stdout.split('\n').filter((line) => line.startsWith('["'));
      const actual = { exit: run.status, messages: messagesByHost(lines.map((line) => JSON.parse(line))) };
      if (process.env.RECORD) writeFileSync(record, `${JSON.stringify(actual, null, 2)}\n`);
      assert.deepEqual(actual, expected());
    });
  }
});
