import assert from 'node:assert/strict';
import { test } from 'node:test';
import { writeFiles } from '../support/ichor.ts';
import { builtBoxes } from './boxes.ts';

function racked(params) {
  const project = builtBoxes();
  const service = { address: 'at-{{ inventory_hostname }}', peers: [] };
  const rack = { boxes: ['a', 'b', 'c'], size: 2, ...params };
  writeFiles(project.cwd, {
    'play.yaml': [
      { hosts: 'localhost', tasks: [{ rack }] },
      { hosts: 'all', tasks: [{ service }] },
    ],
  });
  return project;
}

const guarded = (name) => [`before restart ${name}`, `resize ${name}`, `after restart ${name}`];

test('the machines that one task restarts go down one at a time, each between its guards', async () => {
  const project = racked();
  const { changes } = await project.run(0, '--allow', 'restart');
  assert.deepEqual(project.log(), ['a', 'b', 'c'].flatMap(guarded));
  assert.equal(changes.length, 3);
});

test('after one of them fails no other goes down', async () => {
  const project = racked({ failAt: 'b' });
  const { changes } = await project.run(2, '--allow', 'restart');
  assert.deepEqual(project.log(), [...guarded('a'), 'before restart b']);
  assert.deepEqual(
    changes.map(({ machine }) => machine),
    ['a'],
  );
});

test('a task that restarts machines which it was not handed is named, and its changes are reported', async () => {
  const { changes, events } = await racked({ ignoresChanges: true }).run(0, '--allow', 'restart');
  assert.equal(changes.length, 3);
  assert.match(events.find(({ event }) => event === 'warning').message, /rack took b, c down unguarded/);
});
