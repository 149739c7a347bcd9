import assert from 'node:assert/strict';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { test } from 'node:test';
import { eventually } from '../support/sandbox.ts';
import { boxes } from './boxes.ts';

function isRunning(pid) {
  try {
    process.kill(pid, 0);
    return !(existsSync('/proc') && /\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8')));
  } catch {
    return false;
  }
}

async function hanging(project) {
  rmSync(project.path('pid'), { force: true });
  const run = project.start('-e', 'fault=hang');
  const pid = await eventually(
    () => existsSync(project.path('pid')) && Number(readFileSync(project.path('pid'), 'utf8')),
  );
  return { ...run, pid };
}

for (const [signal, code] of [
  ['SIGINT', 130],
  ['SIGTERM', 143],
]) {
  test(`${signal} says what is in flight, starts nothing new and leaves no child`, async () => {
    const { child, done, pid } = await hanging(boxes({ a: {} }));
    child.kill(signal);
    const run = await done;
    assert.equal(run.code, code);
    assert.deepEqual(
      run.events.find(({ event }) => event === 'interrupt').inFlight.map(({ module }) => module),
      ['box'],
    );
    assert.equal(run.tasks.at(-1).module, 'box');
    await eventually(() => !isRunning(pid));
  });
}

test('a second run is refused while the first lives, and not once it is dead', async () => {
  const project = boxes({ a: {} });
  const { child, done, pid } = await hanging(project);
  assert.match((await project.run(1)).stderr, /another run is working on the cluster lab/);
  await project.run(0, '--check');
  child.kill('SIGKILL');
  process.kill(pid);
  await done;
  await project.run(0);
});
