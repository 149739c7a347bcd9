import assert from 'node:assert/strict';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { test } from 'node:test';
import { writeFiles } from '../support/ichor.ts';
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

const LOCK = 'inventory/.ichor/lab/lock';
const THEIRS = JSON.stringify({ pid: 7, machine: 'elsewhere', since: '2026-01-01T00:00:00Z' });

for (const [what, command, left] of [
  ['replaced', `printf %s '${THEIRS}' > new && mv new ${LOCK}`, THEIRS],
  ['deleted', `rm ${LOCK}`, false],
]) {
  test(`a run whose lock is ${what} writes nothing more, and leaves the lock as it is`, async () => {
    const project = boxes({ a: {} });
    writeFiles(project.cwd, {
      'play.yaml': [{ hosts: 'all', tasks: [{ shell: command, connection: 'local' }, { box: {} }] }],
    });
    assert.match((await project.run(2)).stdout, /this run lost its lock on the cluster lab/);
    assert.deepEqual(project.world(), []);
    assert.equal(existsSync(project.path(LOCK)) && readFileSync(project.path(LOCK), 'utf8'), left);
  });
}

test('a run that loses its lock in the middle of a task ends that task', async () => {
  const project = boxes({ a: {} });
  const { done, pid } = await hanging(project);
  writeFiles(project.cwd, { [LOCK]: THEIRS });
  const run = await done;
  assert.equal(run.code, 2);
  assert.match(run.errors[0], /another run holds it \(process 7 on elsewhere/);
  await eventually(() => !isRunning(pid));
});
