import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { startLab, told } from '../../cloudstack/lab.ts';
import { expectExit, ichor, scratch } from '../../support/ichor.ts';

const PLAYBOOK = 'cloudstack-rancher.yaml';

async function newProject() {
  const cwd = scratch();
  expectExit(await ichor(['init', '--playbook', PLAYBOOK], { cwd }), 0);
  return cwd;
}

test('one run goes from an empty account to Rancher, and one command back', async (t) => {
  const [lab, cwd] = await Promise.all([startLab(t), newProject()]);
  const command = async (name, flags = [], code = 0) =>
    expectExit(await lab.sandbox.run([name, PLAYBOOK, ...flags], { cwd }), code);
  const kubeconfig = join(lab.sandbox.secretsOf('rancher'), 'kubeconfig');

  const planned = await lab.readOnly(() => command('run', ['--check']));
  const built = await command('run');
  assert.deepEqual(built.changes.slice(0, planned.changes.length), planned.changes);
  assert.deepEqual([built.tasks.at(-1).module, built.tasks.at(-1).status], ['bootstrap-rancher', 'changed']);
  assert.ok(existsSync(kubeconfig));
  assert.deepEqual(
    (await lab.group('rancher')).ingressrule.map(
      (rule) => `${rule.protocol} ${rule.icmptype ?? rule.endport} ${rule.cidr}`,
    ),
    ['icmp 8', 'tcp 22', 'tcp 80', 'tcp 443', 'tcp 6443'].map((traffic) => `${traffic} 192.0.2.0/24`),
  );
  assert.equal((await lab.list('listVolumes'))[0].size, 20 * 2 ** 30);
  assert.deepEqual((await lab.readOnly(() => command('run'))).changes, []);

  const resize = ['-e', JSON.stringify({ instance_offering: 'Medium Instance' })];
  await lab.readOnly(() => command('run', [...resize, '--skip-tags', 'rancher'], 3));
  const resized = await command('run', [...resize, '--allow', 'restart']);
  assert.deepEqual(told(resized.changes), ['update instance rancher offering']);

  await lab.readOnly(() => command('destroy', [], 3));
  await command('destroy', ['--allow', 'destroy']);
  assert.deepEqual(await lab.everything(), ['default']);
  assert.ok(!existsSync(kubeconfig));
  assert.deepEqual((await command('destroy', ['--allow', 'destroy'])).changes, []);
});

test("the error for a failed deployment gives the flags that mend it, past RKE2's guard", async (t) => {
  const [lab, cwd] = await Promise.all([startLab(t), newProject()]);
  await lab.settings({ hasCapacity: false });
  await assert.rejects(lab.deploy('rancher', { displayname: 'rancher [ichor-rancher]' }), /533/);
  await lab.settings({});
  const run = (flags) => lab.sandbox.run(['run', PLAYBOOK, '--skip-tags', 'rancher', ...flags], { cwd });
  const [, flags] = /run with (.*)\./.exec(expectExit(await run([]), 2).errors[0]);
  expectExit(await run(flags.split(' ')), 0);
  assert.equal((await lab.vm('rancher')).state, 'Running');
});

test('outside the sandbox, the example of admin_cidrs stops the run before any task that calls the cloud', async () => {
  const cwd = await newProject();
  const { errors, tasks } = expectExit(await ichor(['run', PLAYBOOK, '--json'], { cwd, env: { HOME: cwd } }), 2);
  assert.match(errors[0], /Set admin_cidrs/);
  assert.deepEqual(
    tasks.map(({ play, module, status }) => [play, module, status]),
    [
      ['Before anything is built', 'assert', 'ok'],
      ['RKE2 on CloudStack', 'assert', 'failed'],
    ],
  );
  const asText = await ichor(['run', PLAYBOOK, '--json', '-e', 'admin_cidrs=192.0.2.0/24'], {
    cwd,
    env: { HOME: cwd },
  });
  assert.match(expectExit(asText, 2).errors[0], /Set admin_cidrs/);
});
