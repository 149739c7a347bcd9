import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { test } from 'node:test';
import { writeFiles } from '../support/ichor.ts';
import { boxes, builtBoxes, statuses } from './boxes.ts';

test('a dry run lists what it can, defers the rest and leaves nothing behind; a run then converges', async () => {
  const project = boxes();
  const check = await project.run(0, '--check');
  assert.deepEqual(statuses(check, 'pass').sort(), ['changed', 'ok', 'ok']);
  assert.deepEqual(statuses(check, 'box'), ['changed', 'changed', 'changed']);
  assert.deepEqual(statuses(check, 'service'), ['deferred', 'deferred', 'deferred']);
  const { result } = check.tasks.find(({ module, host }) => module === 'debug' && host === 'a');
  assert.deepEqual(result.msg, ['a', '(known after apply)', false]);
  assert.deepEqual(project.world(), []);
  assert.ok(!existsSync(project.path('inventory/.ichor')));

  assert.equal((await project.run(0)).recap.changed, 7);
  const again = await project.run(0, '--check', '--fail-on-drift');
  assert.equal(again.recap.ok, again.tasks.length);
  assert.equal(again.events.at(-1).event, 'recap');
});

test('without consent the safe changes are made and the rest is held', async () => {
  const project = builtBoxes();
  await project.run(3, '--check', '--fail-on-drift', '-e', 'colour=blue');
  const run = await project.run(3, '-e', '{"colour": "blue", "size": 2}');
  assert.deepEqual(statuses(run, 'box'), ['held', 'held', 'held']);
  assert.equal(run.tasks.find((task) => task.module === 'box').reason, 'needs --allow restart');
  assert.deepEqual([project.box('a').colour, project.box('a').size], ['blue', 1]);
  assert.deepEqual(project.log(), []);
});

test('restarts go in host order, one at a time, between guards that tags left out', async () => {
  const project = builtBoxes();
  await project.run(0, '-e', '{"size": 2}', '--allow', 'restart', '--tags', 'box');
  const turn = (name) => [`before restart ${name}`, `down ${name}`, `up ${name}`, `after restart ${name}`];
  assert.deepEqual(project.log(), ['a', 'b', 'c'].flatMap(turn));
});

/** The boxes' playbook with its machine and its guard in a role, which this step includes. */
function withRole(include) {
  const project = builtBoxes();
  const service = { address: '{{ box.address }}', peers: [] };
  writeFiles(project.cwd, {
    'play.yaml': [{ hosts: 'a', tasks: [include] }],
    'roles/node/tasks/main.yaml': [{ box: { size: 2 }, register: 'box' }, { service }],
  });
  return project;
}

test('a guard stands from inside an include too, and says so if it cannot', async () => {
  const fixed = withRole({ include_role: { name: 'node' } });
  assert.doesNotMatch((await fixed.run(0, '--allow', 'restart')).stdout, /cannot guard/);
  assert.deepEqual(fixed.log(), ['before restart a', 'down a', 'up a', 'after restart a']);
  const templated = withRole({ include_role: { name: "{{ 'node' }}" } });
  assert.match((await templated.run(0, '--check')).stdout, /service cannot guard restarts/);
});

test('a failed restart ends the restarts', async () => {
  const project = builtBoxes();
  project.setHosts({ a: {}, b: { fault: 'restart' }, c: {} });
  const run = await project.run(2, '-e', '{"size": 2}', '--allow', 'restart', '--tags', 'box');
  assert.deepEqual(statuses(run, 'box'), ['changed', 'failed', 'held']);
  assert.equal(project.box('c').size, 1);
});

test('what is not ours is not touched at all until it is adopted', async () => {
  const project = boxes({ a: {} });
  project.put('a', { colour: 'green', size: 1, address: 'at-a' });
  assert.deepEqual(statuses(await project.run(3, '--allow', 'restart,destroy'), 'service'), ['deferred']);
  assert.equal(project.box('a').colour, 'green');
  await project.run(0, '--allow', 'adopt');
  assert.equal(project.box('a').colour, 'red');
});

test('a change that did not take fails the task', async () => {
  const run = await boxes({ a: { fault: 'forget' } }).run(2);
  assert.match(run.errors[0], /box a still differs after the change was applied/);
  assert.equal(run.tasks.at(-1).position.line, 6);
});

test('no machine is made while another cannot be planned', async () => {
  const project = boxes({ a: {}, b: { fault: 'observe' } });
  assert.deepEqual(statuses(await project.run(2, '--tags', 'box'), 'box'), ['deferred', 'failed']);
  assert.deepEqual(project.world(), []);
});

test('hosts that want different things of one resource fail', async () => {
  const run = await boxes({ a: {}, b: { level: 2 } }).run(2, '--tags', 'access');
  assert.match(run.errors[0], /a and b want different things of pass/);
});

test('a task runs alone: what was left out is observed without events, and still provides', async () => {
  const run = await builtBoxes().run(0, '--limit', 'b', '--tags', 'service,debug');
  assert.deepEqual(
    run.tasks.map(({ module, host }) => `${module} ${host}`),
    ['service b', 'debug b'],
  );
  assert.deepEqual(run.tasks[0].result.peers, ['at-a', 'at-b', 'at-c']);
  assert.deepEqual(run.tasks[1].result.msg, ['b', 'at-b', true]);
});

test('--replace rebuilds one machine, and only when it is named in --allow', async () => {
  const project = builtBoxes();
  await project.run(3, '--replace', 'b', '--allow', 'destroy');
  assert.deepEqual(project.log(), []);
  const run = await project.run(0, '--replace', 'b', '--allow', 'destroy=b');
  assert.deepEqual(
    run.changes.map(({ action }) => action),
    ['delete', 'create'],
  );
  assert.deepEqual(project.log(), ['before remove b', 'remove b', 'after remove b']);
});

test('group_by fills a group in the order of the hosts, even if the first is the slowest', async () => {
  const project = boxes({ a: { joins: ['cellar', 'rack'] }, b: { joins: ['rack'] } });
  const tasks = [
    { group_by: { key: '{{ item }}' }, loop: '{{ joins }}', loop_control: { pause: 0.2 } },
    { debug: { msg: '{{ groups.rack }}' }, run_once: true },
  ];
  writeFiles(project.cwd, { 'play.yaml': [{ hosts: 'all', tasks }] });
  assert.deepEqual((await project.run(0)).tasks.at(-1).result.msg, ['a', 'b']);
});
