import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, scratch } from '../support/ichor.ts';

/** The cases in a folder of fixtures, each with its arguments and the file that records what Ansible did. */
export function casesIn(fixture) {
  const parent = join(ROOT, 'test/fixtures', fixture);
  return readdirSync(parent)
    .filter((name) => existsSync(join(parent, name, 'playbook.yaml')))
    .map((name) => {
      const cwd = join(parent, name);
      const args = readFileSync(join(cwd, 'args'), 'utf8').split('\n').filter(Boolean);
      const record = join(cwd, 'expected.json');
      // Some write files beside themselves.
      const copy = () => {
        const folder = join(scratch(), name);
        cpSync(cwd, folder, { recursive: true });
        return folder;
      };
      return { name, copy, args, record, expected: () => JSON.parse(readFileSync(record, 'utf8')) };
    });
}

export function messagesByHost(pairs) {
  const messages = {};
  for (const [host, message] of pairs) messages[host] = [...(messages[host] ?? []), message];
  return messages;
}
