import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import { writeFiles } from '../support/ichor.ts';
import { boxes, builtBoxes, crates, statuses } from './boxes.ts';

test('a host taken out of the inventory is pruned only by name, under the guard of one that remains', async () => {
  const project = builtBoxes();
  project.put('theirs', { mark: 'ichor-other' });
  project.setHosts({ a: {}, b: {} });
  const held = await project.run(3, '--allow', 'destroy');
  assert.equal(held.tasks.at(-1).reason, 'needs --allow destroy=c');
  await project.run(0, '--allow', 'destroy=c');
  assert.deepEqual(project.log(), ['before remove c by at-a', 'remove c', 'after remove c']);
  assert.deepEqual(project.world(), ['a', 'b', 'pass', 'theirs']);
});

test('a limit, tags and a wrong inventory never make a machine look unwanted', async () => {
  const project = builtBoxes();
  const run = await project.run(0, '--limit', 'a', '--tags', 'prune', '--allow', 'destroy=a,b,c');
  assert.deepEqual(statuses(run, 'prune'), ['ok']);
  project.setHosts({ z: {} });
  const wrong = await project.run(2, '--tags', 'prune', '--allow', 'destroy=a,b,c');
  assert.match(wrong.errors[0], /names none of this cluster's 3 machines/);
  assert.deepEqual(project.world(), ['a', 'b', 'c', 'pass']);
});

const BOXES = { box: { name: '{{ item }}' }, loop: '{{ names | default([]) }}' };
const PRUNE = { prune: { tasks: 'box' } };
const onLocalhost = (...tasks) => ({ hosts: 'localhost', tasks });
const DECIDED_AT_RUN_TIME = {
  'add_host that tags leave out': [
    [onLocalhost({ add_host: { name: 'c' } }), { hosts: 'all', tasks: [{ box: {} }, PRUNE] }],
    ['--tags', 'prune'],
  ],
  'set_fact that tags leave out': [
    [onLocalhost({ set_fact: { names: ['c'] } }, BOXES, PRUNE)],
    ['--tags', 'box,prune'],
  ],
  'a command that a dry run skips': [
    [
      onLocalhost(
        { command: 'echo c', register: 'out' },
        { ...BOXES, loop: '{{ out.stdout_lines | default([]) }}' },
        PRUNE,
      ),
    ],
    ['--check'],
  ],
  'set_fact that comes later': [[onLocalhost(PRUNE, { set_fact: { names: ['c'] } }, BOXES)], []],
  'an include that comes later': [[onLocalhost(PRUNE, { include_tasks: 'c.yaml', loop: [1] })], []],
  'an include whose when is false': [[onLocalhost({ include_tasks: "{{ 'c' }}.yaml", when: false }, PRUNE)], []],
  'an included task that tags leave out': [
    [onLocalhost({ include_tasks: "{{ 'c' }}.yaml", tags: 'always' }, PRUNE)],
    ['--tags', 'prune'],
  ],
};

for (const [name, [plays, flags]] of Object.entries(DECIDED_AT_RUN_TIME)) {
  test(`a machine is not pruned for want of ${name}`, async () => {
    const project = builtBoxes();
    project.setHosts({ a: {}, b: {} });
    writeFiles(project.cwd, { 'play.yaml': plays, 'c.yaml': [{ box: { name: 'c' } }] });
    const { events, changes } = await project.run(0, '--allow', 'destroy=c', ...flags);
    assert.deepEqual(changes, []);
    assert.match(
      events.find(({ event }) => event === 'warning').message,
      /^Nothing is pruned: \w+\.yaml:\d+ has not run/,
    );
  });
}

test('what an include with a fixed name makes is wanted, even if it is left out', async () => {
  const project = builtBoxes();
  project.setHosts({ a: {} });
  writeFiles(project.cwd, {
    'play.yaml': [onLocalhost({ prune: {} }, { include_tasks: 'one.yaml', vars: { wanted: 'c' } })],
    'one.yaml': [{ box: { name: '{{ wanted }}' } }],
  });
  await project.run(0, '--tags', 'prune', '--allow', 'destroy=b,c');
  assert.deepEqual(project.log(), ['remove b']);
});

test('steps that have no say in what is wanted do not keep a machine from being pruned', async () => {
  const project = builtBoxes();
  project.setHosts({ a: {}, b: {} });
  const later = [{ set_fact: { x: 1 } }, { include_tasks: 'apps.yaml' }];
  writeFiles(project.cwd, {
    'play.yaml': [{ hosts: 'all', tasks: [{ debug: {} }, { box: {} }, PRUNE, ...later] }],
    'apps.yaml': [{ debug: {} }],
  });
  await project.run(0, '--tags', 'prune', '--allow', 'destroy=c');
  assert.deepEqual(project.log(), ['remove c']);
});

test('destroy lists, needs consent, removes credentials last, moves secrets aside and can be repeated', async () => {
  const project = boxes({ a: {}, b: {} });
  await project.run(0);
  project.put('stray', { mark: 'ichor-lab' });
  const held = await project.destroy(3);
  assert.deepEqual(held.changes.map(({ resource }) => resource).sort(), ['box a', 'box b', 'box stray', 'pass']);
  assert.deepEqual(project.log(), []);

  await project.destroy(0, '--allow', 'destroy');
  const log = project.log();
  assert.equal(log.pop(), 'remove pass');
  assert.deepEqual(log.sort(), ['remove a', 'remove b', 'remove stray']);
  assert.deepEqual(readdirSync(project.path('inventory/.ichor/lab')), ['.gitignore', 'aside', 'format.json']);
  assert.deepEqual((await project.destroy(0, '--allow', 'destroy')).changes, []);
});

test('destroying one machine runs its guard, and keeps the credentials and secrets', async () => {
  const project = builtBoxes();
  writeFiles(project.cwd, { 'inventory/.ichor/lab/key': 'the-key-of-the-boxes' });
  await project.destroy(0, '--limit', 'c', '--allow', 'destroy');
  assert.deepEqual(project.log(), ['before remove c', 'remove c', 'after remove c']);
  assert.ok(readdirSync(project.path('inventory/.ichor/lab')).includes('key'));
});

test('what is made once for a play stays while a limit spares one of its hosts', async () => {
  const project = builtBoxes();
  project.put('shared', { mark: 'ichor-lab' });
  const tasks = [{ box: { name: 'shared' }, run_once: true }, { box: {} }];
  writeFiles(project.cwd, { 'play.yaml': [{ hosts: 'all', tasks }] });
  await project.destroy(0, '--limit', 'c', '--allow', 'destroy');
  assert.deepEqual(project.log(), ['remove c']);
  await project.destroy(0, '--limit', 'a,b,c', '--allow', 'destroy');
  assert.deepEqual(project.world(), ['pass']);
});

test('nothing is removed without consent to the whole plan', async () => {
  const project = crates({ x: { ours: false } }, { crate: { name: 'x', state: 'absent' } });
  for (const allowed of ['adopt', 'destroy=x']) {
    const { changes } = await project.run(3, '--allow', allowed);
    assert.deepEqual([changes.map(({ held }) => held), project.log()], [[true, true], []]);
  }
  await project.run(0, '--allow', 'adopt,destroy=x');
  assert.deepEqual(project.log(), ['remove crate x']);
});

const SERVICE = { service: { address: 'at-{{ inventory_hostname }}', peers: [] } };
const INSIDE = {
  'on a host whose machine stays': [{ hosts: 'a', tasks: [{ box: {} }] }, { hosts: 'b', tasks: [SERVICE] }, ['b']],
  'on the one of two hosts whose machine stays': [
    { hosts: 'a', tasks: [{ box: {} }] },
    { hosts: 'a:b', tasks: [SERVICE] },
    ['b'],
  ],
  'in a machine that the controller made': [onLocalhost({ box: { name: 'a' } }), { hosts: 'a', tasks: [SERVICE] }, []],
  'in a machine of another name': [
    { hosts: 'a', tasks: [{ box: { name: 'vm-a' } }] },
    { hosts: 'a', tasks: [SERVICE] },
    [],
  ],
  "on a host that makes another's machine": [
    { hosts: 'b', tasks: [{ box: { name: 'a' } }] },
    { hosts: 'b', tasks: [SERVICE] },
    ['b'],
  ],
  'delegated to a host that stays': [
    { hosts: 'a', tasks: [{ box: {} }] },
    { hosts: 'a', tasks: [{ ...SERVICE, delegate_to: 'b' }] },
    ['a'],
  ],
};

for (const [name, [first, second, removed]] of Object.entries(INSIDE)) {
  test(`destroy ${removed.length > 0 ? 'removes' : 'skips'} what was installed ${name}`, async () => {
    const project = builtBoxes();
    writeFiles(project.cwd, { 'play.yaml': [first, second] });
    const { changes } = await project.destroy(0, '--check');
    assert.deepEqual(
      changes.map(({ resource }) => resource).filter((resource) => resource.startsWith('service')),
      removed.map((host) => `service at-${host}`),
    );
  });
}
