import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { builtBoxes } from '../engine/boxes.ts';
import { expectExit, ichor, scratch } from '../support/ichor.ts';

const task = `
import { defineTask, z } from 'ichor';
export default defineTask({
  name: 'box',
  summary: 'A box that is never as it should be.',
  params: z.strictObject({ name: z.string() }),
  id: ({ name }) => 'box ' + name,
  observe: async () => ({}),
  plan({ name }) {
    const resource = 'box ' + name;
    if (name === 'b19') return [{ action: 'update', resource, field: 'size', from: 1, to: 2, risk: 'restart' }];
    if (name === 'b20') return [{ action: 'delete', resource, risk: 'destroy' }, { action: 'create', resource, risk: 'safe' }];
    const fields = Object.entries({ size: 2, label: name }).map(([field, to]) => ({ field, to }));
    return [{}, ...fields].map((field) => ({ action: 'create', resource, risk: 'safe', ...field }));
  },
  apply: async () => {},
});`;

async function dryRun(...flags) {
  const cwd = scratch({
    'tasks/box.js': task,
    'hosts.ini': 'b[01:20]\n',
    'play.yaml': [{ hosts: 'all', tasks: [{ box: { name: '{{ inventory_hostname }}' } }] }],
  });
  return expectExit(await ichor(['run', 'play.yaml', '-i', 'hosts.ini', '-C', '-f', '1', ...flags], { cwd }), 0).stdout;
}

test('a dry run of many hosts shows what sets each apart, and ends with the riskiest changes first', async () => {
  const stdout = await dryRun();
  assert.match(stdout, /changed: \[b01\]\n {2}\+ box b01\n {4}\+ size: 2\n {4}\+ label: b01\n/);
  assert.match(stdout, /changed: \[b02\] \(otherwise as b01\)\n {2}\+ box b02\n {4}\+ label: b02\n/);
  assert.match(stdout, /changed: \[b19\]\n {2}~ size: 1 -> 2 \(restart\)\n/);
  const summary = stdout.trimEnd().split('\n\n').at(-1).split('\n');
  assert.deepEqual(
    [...summary.slice(0, 5), summary.at(-1)],
    [
      'A run would create 19, change 1 and remove 1:',
      '  - box b20 (destroy)',
      '  + box b20',
      '  ~ box b19: size (restart)',
      '  + box b01',
      '  and 8 more, all safe',
    ],
  );
});

test('a dry run of few hosts shows every field of each', async () => {
  assert.match(await dryRun('-l', 'b01,b02'), /changed: \[b02\]\n {2}\+ box b02\n {4}\+ size: 2\n {4}\+ label: b02\n/);
});

test('the summary and the saved plan do not depend on which host answers first', async () => {
  const tasks = [{ box: { name: '{{ inventory_hostname }}' } }, { command: 'true' }];
  const outputs = [];
  for (const order of ['sorted', 'reverse_sorted']) {
    const cwd = scratch({
      'tasks/box.js': task,
      'hosts.ini': 'b[01:03]\n',
      'play.yaml': [{ hosts: 'all', connection: 'local', order, tasks }],
    });
    const flags = ['-i', 'hosts.ini', '-f', '1', '--save-plan', 'plan.json'];
    const { stdout } = expectExit(await ichor(['run', 'play.yaml', ...flags], { cwd }), 0);
    assert.match(stdout, / {2}\+ box b01\n {2}\+ box b02\n {2}\+ box b03\n/);
    outputs.push(JSON.parse(readFileSync(join(cwd, 'plan.json'), 'utf8')));
  }
  assert.deepEqual([outputs[0].resources.length, outputs[0].deferred.length], [3, 3]);
  assert.deepEqual(outputs[1], outputs[0]);
});

test('a run ends with what it held and the flag for it, and without what it made', async () => {
  const project = builtBoxes();
  project.setHosts({ a: { size: 2, colour: 'blue' }, b: { size: 2 } });
  const ending = async (code, ...flags) => {
    const { stdout } = expectExit(await ichor(['run', 'play.yaml', ...flags], { cwd: project.cwd }), code);
    return stdout.trimEnd().split('\n\n').at(-1).split('\n');
  };
  assert.deepEqual(await ending(3), [
    'Held (needs --allow restart):',
    '  ~ box a: size (restart)',
    '  ~ box b: size (restart)',
    'Held (needs --allow destroy=c):',
    '  - box c (destroy)',
  ]);
  assert.match((await ending(0, '--allow', 'restart,destroy=c'))[0], /^RECAP/);
});
