import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { test } from 'node:test';
import { cleanEnv, ROOT, scratch } from './support/ichor.ts';

/** Runs a test file that has a listening server in `server`. */
function runTests(body, seconds) {
  const folder = scratch({
    'one.test.mjs': `
      import { createServer } from 'node:net';
      import { test } from 'node:test';
      import { atEnd } from ${JSON.stringify(join(ROOT, 'test/support/cleanup.ts'))};
      const server = createServer().listen(0, '127.0.0.1');
      ${body}`,
  });
  return spawnSync(process.execPath, ['scripts/test.js', join(folder, 'one.test.mjs')], {
    cwd: ROOT,
    env: { ...cleanEnv(), ICHOR_TEST_FILE_SECONDS: String(seconds) },
    encoding: 'utf8',
  });
}

test('a clean-up that fails is reported, and the later ones still run', () => {
  const { status, stdout } = runTests(
    `test('one', (t) => {
       atEnd(t, () => Promise.reject(new Error('the first chore')));
       atEnd(t, () => server.close());
     });`,
    120,
  );
  assert.equal(status, 1);
  assert.match(stdout, /the first chore/);
  assert.doesNotMatch(stdout, /has not ended/);
});

test('a test file that never ends is failed by name', () => {
  const { status, stdout } = runTests(`test('one', () => {});`, 1);
  assert.equal(status, 1);
  assert.match(stdout, /one\.test\.mjs has not ended after 1 s/);
});
