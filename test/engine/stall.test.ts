import assert from 'node:assert/strict';
import { test } from 'node:test';
import { writeFiles } from '../support/ichor.ts';
import { builtBoxes } from './boxes.ts';

test('hosts that share a resource restart it once, even if the last of them comes to it first', async () => {
  const project = builtBoxes();
  project.setHosts({ a: { names: ['a', 'c'] }, b: { names: ['c'] } });
  const box = { name: '{{ item }}', size: "{{ 2 if item == 'c' else 1 }}" };
  const tasks = [{ box, loop: '{{ names }}', loop_control: { pause: 0.2 } }];
  writeFiles(project.cwd, { 'play.yaml': [{ hosts: 'all', tasks }] });
  assert.equal((await project.run(0, '--allow', 'restart')).recap.changed, 1);
  assert.deepEqual(project.log(), ['down c', 'up c']);
});

test('a task that can never finish fails the run, and is named', async () => {
  const project = builtBoxes();
  writeFiles(project.cwd, {
    'tasks/stuck.js': `
      import { defineTask, z } from 'ichor';
      export default defineTask({
        name: 'stuck',
        summary: 'Waits for nothing.',
        params: z.strictObject({}),
        id: () => 'stuck',
        observe: () => new Promise(() => {}),
        plan: () => [],
        apply: async () => {},
      });`,
    'play.yaml': [{ hosts: 'a', tasks: [{ name: 'Forever', stuck: {} }, { box: { colour: 'blue' } }] }],
  });
  const run = await project.run(2);
  assert.match(
    run.events.find(({ event }) => event === 'error').message,
    /Forever on a waits for something that can never happen/,
  );
  assert.equal(project.box('a').colour, 'red');
});
