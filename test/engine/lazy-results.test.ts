import assert from 'node:assert/strict';
import { test } from 'node:test';
import { writeFiles } from '../support/ichor.ts';
import { builtBoxes } from './boxes.ts';

const FILES = {
  'box.yaml': [{ box: { name: '{{ wanted | default(inventory_hostname) }}' }, register: 'x' }],
  'outer.yaml': [{ include_tasks: 'box.yaml' }],
  'roles/boxed/tasks/main.yaml': [{ box: {}, register: 'x' }],
};
const LIMIT = ['--limit', 'a'];
const CASES = {
  include_tasks: [[{ include_tasks: 'box.yaml' }], LIMIT, 'at-b'],
  'an include in an include, with its variables': [
    [{ include_tasks: 'outer.yaml', vars: { wanted: 'c' } }],
    LIMIT,
    'at-c',
  ],
  include_role: [[{ include_role: { name: 'boxed' } }], LIMIT, 'at-b'],
  'an include that tags leave out': [[{ include_tasks: 'box.yaml' }], ['--tags', 'debug'], 'at-b'],
  'the one of two includes that the host would enter': [
    [{ include_tasks: 'box.yaml' }, { include_tasks: 'box.yaml', vars: { wanted: 'c' }, when: false }],
    LIMIT,
    'at-b',
  ],
  'no include that the host would enter': [[{ include_tasks: 'box.yaml', when: false }], LIMIT, 'undefined'],
};

for (const [name, [includes, flags, expected]] of Object.entries(CASES)) {
  test(`a result that was left out is read from ${name}`, async () => {
    const project = builtBoxes();
    const read = {
      debug: { msg: "{{ hostvars.b.x.address if hostvars.b.x is defined else 'undefined' }}" },
      run_once: true,
    };
    writeFiles(project.cwd, { ...FILES, 'play.yaml': [{ hosts: 'a:b', tasks: [...includes, read] }] });
    const { tasks } = await project.run(0, ...flags);
    assert.equal(tasks.at(-1).result.msg, expected);
  });
}
