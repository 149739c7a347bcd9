import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { expectExit, ichor, scratch } from '../support/ichor.ts';

const OPTIONS = {
  cores: { type: 'int', description: 'A description may show {{ a_template }}.' },
  channel: { choices: ['stable', 'latest'] },
  region: { required: true },
  disk: { type: 'dict', options: { size: { type: 'int' } } },
  'ports_*': { type: 'list', elements: 'int' },
  pin: { type: 'int', no_log: true },
  api_key: { choices: ['none'] },
};

function project(role, vars, play = {}, options = OPTIONS) {
  return scratch({
    'p.yaml': [{ hosts: 'web', roles: [role], ...play }],
    [`roles/${role}/meta/argument_specs.yaml`]: { argument_specs: { main: { options } } },
    [`roles/${role}/tasks/main.yaml`]: [{ name: 'Work', debug: { msg: '{{ cores | default(1) }}' } }],
    'inventory/hosts.ini': '[web]\nw[1:3] ansible_connection=local',
    'inventory/group_vars/web.yaml': vars.join('\n'),
    'more.yaml': { region: 'north' },
  });
}

const run = (cwd, ...args) => ichor(['run', 'p.yaml', '--json', ...args], { cwd });
const mistakes = ({ events }) =>
  events.map(
    ({ position, message }) => `${position?.file.split('/').at(-1) ?? '-'}:${position?.line ?? ''} ${message}`,
  );

for (const role of ['own', 'ichor.own']) {
  test(`${role}: each wrong value is reported once, on its line, before anything runs`, async () => {
    const vars = [
      'cores: many',
      'channel: stabel',
      'disk:',
      '  size: 1',
      '  sise: 2',
      'ports_web:',
      '  - 80',
      '  - www',
    ];
    const cwd = project(role, vars, { pre_tasks: [{ command: 'touch mark' }] });
    assert.deepEqual(mistakes(expectExit(await run(cwd), 1)), [
      `web.yaml:1 ${role}: cores must be a whole number, not this text`,
      `web.yaml:2 ${role}: channel must be one of stable, latest`,
      `web.yaml:5 ${role}: disk.sise is not declared`,
      `web.yaml:8 ${role}: ports_web.1 must be a whole number, not this text`,
      `-: ${role}: region is required (for w1 and 2 more)`,
    ]);
    assert.ok(!existsSync(join(cwd, 'mark')));
  });

  test(`${role}: text from -e, and what only the run knows, pass`, async () => {
    const pre_tasks = [{ command: 'echo stable', register: 'asked' }, { include_vars: 'more.yaml' }];
    const cwd = project(role, ['cores: many', 'channel: "{{ asked.stdout }}"'], { pre_tasks });
    expectExit(await run(cwd, '-e', 'cores=4'), 0);
    expectExit(await run(project(role, ['cores: many', 'region: north']), '-e', 'cores=4'), 0);
  });
}

test('the line is that of the value that wins', async () => {
  const cwd = project(
    'own',
    ['region: 1', 'cores: few'],
    { vars_files: ['more.yaml'], vars: { cores: 2 } },
    {
      region: { type: 'int' },
      cores: { type: 'int' },
    },
  );
  assert.deepEqual(mistakes(expectExit(await run(cwd), 1)), [
    'more.yaml:1 own: region must be a whole number, not this text',
  ]);
});

test("a user's role starts with a validation task, and an ichor.* role does not", async () => {
  const names = async (role) => [
    ...new Set((await run(project(role, ['region: north']))).tasks.map(({ task }) => task)),
  ];
  assert.deepEqual(await names('own'), ["own : Validating arguments against arg spec 'main'", 'own : Work']);
  assert.deepEqual(await names('ichor.own'), ['Work']);
});

test('an omitted value is unset, and a role before --start-at-task is not checked', async () => {
  expectExit(await run(project('own', ['region: north', 'disk: "{{ omit }}"'])), 0);
  expectExit(await run(project('own', [], { tasks: [{ name: 'Last', debug: {} }] }), '--start-at-task', 'Last'), 0);
});

test('an ichor.* role takes an empty value for unset', async () => {
  expectExit(await run(project('ichor.own', ['region: north', 'channel:', 'cores: ""', 'disk: []', 'ports_a: {}'])), 0);
  const refused = expectExit(await run(project('ichor.own', ['region:'])), 1);
  assert.deepEqual(mistakes(refused), ['web.yaml:1 ichor.own: region is required']);
});

test('what a dry run cannot know passes, and what it does know is still checked', async () => {
  const pre_tasks = [{ 'ensure-ssh-key': {}, register: 'key' }, { set_fact: { late: 'nightly' } }];
  const vars = [
    'cluster_name: lab',
    'region: "{{ key.public_key }}"',
    'cores: "{{ region }}"',
    'disk: { size: "{{ region }}" }',
  ];
  const { tasks } = expectExit(await run(project('own', vars, { pre_tasks }), '--check'), 0);
  assert.equal(tasks.find(({ module }) => module === 'validate_argument_spec').status, 'ok');
  const failed = expectExit(await run(project('own', [...vars, 'channel: "{{ late }}"'], { pre_tasks }), '--check'), 2);
  assert.match(failed.errors[0], /channel must be one of stable, latest/);
});

test('no secret is shown, before the run or in it', async () => {
  const vars = ['region: north', 'pin: open-sesame', 'api_key: open-sesame'];
  const before = expectExit(await ichor(['validate', 'p.yaml'], { cwd: project('own', vars) }), 1);
  assert.match(before.stderr, /pin must be a whole number.*web.yaml:2.*api_key must be one of.*web.yaml:3/s);
  const during = expectExit(await run(project('own', vars, { pre_tasks: [{ include_vars: 'more.yaml' }] }), '-vv'), 2);
  assert.doesNotMatch(before.output + during.output, /sesame/);
});

test('a mistake in the spec itself is reported on its line', async () => {
  const options = { cores: { type: 'integer' }, region: { required: true, default: 'north' } };
  const found = mistakes(expectExit(await run(project('own', [], {}, options)), 1));
  assert.match(found[0], /^argument_specs.yaml:5 argument_specs: options.cores.type: .*"int"/);
  assert.match(found[1], /^argument_specs.yaml:6 .*required and default exclude each other/);
});
