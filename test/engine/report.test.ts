import assert from 'node:assert/strict';
import { test } from 'node:test';
import { crates } from './boxes.ts';

const named = ({ changes }) => changes.map(({ resource, field }) => field ?? resource);

test('a prune that fails reports the machines that it had deleted', async () => {
  const project = crates({ kept: {}, x: { stuck: 'remove' }, y: {} }, { crate: { name: 'kept' } }, { prune: {} });
  const run = await project.run(2, '--allow', 'destroy=x,y');
  assert.deepEqual([named(run), project.world()], [['crate y'], ['crate-kept', 'crate-x']]);
  assert.match(run.errors[0], /x is stuck/);
});

const SET = { crate: { name: 'x', fields: { width: 1, height: 2, depth: 3 } }, register: 'crate' };
const ALL = ['width', 'height', 'depth'];
const FAILURES = {
  'a later field': ['height', {}, ['width']],
  'a later field, in the first of two attempts': ['height', { retries: 1, delay: 0 }, ['width']],
  'the first field': ['width', {}, []],
  'what it provides': ['provide', {}, ALL],
  'its failed_when': [null, { failed_when: 'crate.absent.deeper' }, ALL],
  'its until': [null, { until: false, retries: 1, delay: 0 }, ALL],
};

for (const [name, [stuck, keywords, made]] of Object.entries(FAILURES)) {
  test(`a task that fails at ${name} reports just what it changed`, async () => {
    assert.deepEqual(named(await crates({ x: { stuck } }, { ...SET, ...keywords }).run(2)), made);
  });
}
