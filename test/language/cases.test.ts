import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { expectExit, ichor } from '../support/ichor.ts';
import { casesIn, messagesByHost } from './cases.ts';

for (const fixture of ['ansible-cases', 'language-cases']) {
  describe(`${fixture} give the exit code and messages that Ansible gave`, { concurrency: 2 }, () => {
    for (const { name, cwd, args, expected } of casesIn(fixture)) {
      it(name, async () => {
        const { exit, messages } = expected();
        const run = expectExit(await ichor(['run', 'playbook.yaml', '--json', ...args], { cwd }), exit);
        const shown = run.tasks.filter(({ module, status }) => module === 'debug' && /^(ok|changed)$/.test(status));
        assert.deepEqual(messagesByHost(shown.map(({ host, result }) => [host, result.msg])), messages);
      });
    }
  });
}
