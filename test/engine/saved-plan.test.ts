import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { expectExit, ichor, scratch, writeFiles } from '../support/ichor.ts';
import { boxes, builtBoxes, crates } from './boxes.ts';

test('a saved plan shows what was deferred, and those tasks then make their safe changes', async () => {
  const project = boxes({ a: {} });
  await project.run(0, '--save-plan', 'plan.json');
  const plan = JSON.parse(readFileSync(project.path('plan.json'), 'utf8'));
  assert.deepEqual([plan.version, plan.resources.map(({ id }) => id)], [1, ['pass', 'box a']]);
  assert.deepEqual(
    plan.deferred.map(({ module }) => module),
    ['service'],
  );
  assert.deepEqual(project.world(), []);
  assert.equal((await project.run(0, '--plan', 'plan.json')).recap.changed, 3);
  assert.match((await project.run(1, '--plan', 'plan.json')).stderr, /no longer needed: create box a/);
});

test('a plan is consent for what it lists, and is refused before any write once the world has moved', async () => {
  const project = builtBoxes();
  project.setHosts({ a: { size: 2 }, b: {} });
  await project.run(0, '--save-plan', 'plan.json');
  const before = project.box('b');
  project.put('b', { ...before, colour: 'green' });
  assert.match((await project.run(1, '--plan', 'plan.json')).stderr, /not in the plan: update box b colour/);
  assert.deepEqual(project.log(), []);

  project.put('b', before);
  await project.run(0, '--plan', 'plan.json');
  assert.deepEqual([project.box('a').size, project.world()], [2, ['a', 'b', 'pass']]);
});

test('a command that came after the plan was saved is held, and named at the end', async () => {
  const touching = (name) => ({ name, command: `touch ${name}` });
  const play = (...names) => ({ 'play.yaml': [{ hosts: 'localhost', tasks: names.map(touching) }] });
  const cwd = scratch(play('listed'));
  expectExit(await ichor(['run', 'play.yaml', '--save-plan', 'plan.json'], { cwd }), 0);
  writeFiles(cwd, play('listed', 'added'));
  const { stdout } = expectExit(await ichor(['run', 'play.yaml', '--plan', 'plan.json'], { cwd }), 3);
  assert.deepEqual([existsSync(join(cwd, 'listed')), existsSync(join(cwd, 'added'))], [true, false]);
  assert.match(stdout, /Held \(the saved plan does not cover it\):\n {2}task added\n/);
});

test('a version 1 plan file is read, and a later or broken one is refused', async () => {
  const project = builtBoxes();
  const change = {
    action: 'update',
    resource: 'box a',
    field: 'colour',
    from: 'red',
    to: '(known after apply)',
    risk: 'safe',
    machine: 'a',
  };
  const plan = {
    format: 'ichor-plan',
    version: 1,
    command: 'run',
    playbook: 'play.yaml',
    clusters: ['lab'],
    deferred: [],
  };
  writeFiles(project.cwd, {
    v1: JSON.stringify({ ...plan, resources: [{ id: 'box a', host: 'a', changes: [change] }] }),
    v2: JSON.stringify({ ...plan, version: 2 }),
    cut: '{"format": "ichor-pl',
  });
  await project.run(0, '--plan', 'v1', '--limit', 'a', '-e', 'colour=blue');
  assert.equal(project.box('a').colour, 'blue');
  assert.match((await project.run(1, '--plan', 'v2')).stderr, /version 2 plan/);
  assert.match((await project.run(1, '--plan', 'cut')).stderr, /not a whole ichor plan/);
});

for (const [kind, id] of [
  ['new', 'depot crate old'],
  ['older', 'crate old'],
]) {
  test(`what is pruned under an id other than its name is applied from the ${kind} kind of plan`, async () => {
    const project = crates({ kept: {}, old: {} }, { crate: { name: 'kept' } }, { prune: {} });
    await project.run(0, '--save-plan', 'plan.json');
    const plan = JSON.parse(readFileSync(project.path('plan.json'), 'utf8'));
    if (kind === 'older') plan.resources[0].id = id;
    assert.deepEqual(
      plan.resources.map((resource) => resource.id),
      [id],
    );
    writeFiles(project.cwd, { 'plan.json': JSON.stringify(plan) });
    await project.run(0, '--plan', 'plan.json');
    assert.deepEqual(project.world(), ['crate-kept']);
  });
}
