import assert from 'node:assert/strict';
import { test } from 'node:test';
import { writeFiles } from '../support/ichor.ts';
import { builtBoxes } from './boxes.ts';

/** Boxes a, b and c, of which only a user's action knows of c. It has no dry run. */
function discovering(defines, call = "addHost('c', [], {})") {
  const project = builtBoxes();
  project.setHosts({ a: {}, b: {} });
  writeFiles(project.cwd, {
    'tasks/discover.ts': `
      import { defineAction, z } from 'ichor';
      export default defineAction({
        name: 'discover', summary: 'Discovers.', params: z.object({}), defines: ${JSON.stringify(defines)},
        async run(_, ctx) {
          await ctx.playbook.${call};
          return {};
        },
      });`,
    'play.yaml': [
      { hosts: 'all', tasks: [{ discover: {} }] },
      { hosts: 'all', tasks: [{ box: { size: '{{ size }}' } }, { prune: { tasks: 'box' } }] },
    ],
  });
  return project;
}

test("a machine is not pruned for want of a user's action that adds hosts", async () => {
  const { events, changes } = await discovering('hosts').run(0, '--check');
  assert.deepEqual(changes, []);
  assert.match(
    events.find(({ event }) => event === 'warning').message,
    /^Nothing is pruned: play\.yaml:\d+ has not run/,
  );
});

test("--limit may name a host that a user's action adds", async () => {
  const { tasks } = await discovering('hosts').run(0, '--limit', 'a,c', '--skip-tags', 'prune');
  const boxes = tasks.filter(({ module }) => module === 'box').map(({ host }) => host);
  assert.deepEqual(boxes.sort(), ['a', 'c']);
});

test("a value that a user's action replaces is not judged before the run", async () => {
  const project = discovering('variables', 'setFacts({ size: 1 })');
  project.setHosts({ a: { size: 'to be found' } });
  const { recap } = await project.run(0, '--skip-tags', 'prune');
  assert.equal(recap.ok, 2);
});

test('an action that defines more than it says fails, and is told what to add', async () => {
  const hosts = await discovering('variables').run(2);
  assert.match(hosts.errors[0], /discover defines hosts without saying so Add defines: 'hosts'/);
  const variables = await discovering(undefined, 'setFacts({ size: 1 })').run(2);
  assert.match(variables.errors[0], /Add defines: 'variables'/);
});
