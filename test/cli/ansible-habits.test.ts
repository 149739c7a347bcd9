import assert from 'node:assert/strict';
import { chmodSync, existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { project } from '../builtin/support.ts';
import { expectExit, ichor, scratch, writeFiles } from '../support/ichor.ts';
import { inTerminal } from '../support/terminal.ts';

const say = (msg) => [{ debug: { msg } }];
const PLAY = [{ hosts: 'all', gather_facts: false, tasks: say('{{ inventory_hostname }}') }];

test('ansible.cfg gives what neither a flag nor the playbook does', async () => {
  const config =
    '[defaults]\nforks = 3\nremote_user = deploy\nremote_port = 2222\n[privilege_escalation]\nbecome = yes\nbecome_method = su\n';
  const { run } = project({ 'ansible.cfg': config });
  const shown = say('{{ [ansible_forks, ansible_user, ansible_port] }}');
  assert.deepEqual((await run(shown)).results[0].msg, [3, 'deploy', 2222]);
  const outranked = { args: ['-f', '9'], play: { remote_user: 'own' }, env: { ANSIBLE_REMOTE_PORT: '22' } };
  assert.deepEqual((await run(shown, outranked)).results[0].msg, [9, 'own', 22]);
  assert.match((await run([{ ping: {} }], { code: 2 })).errors[0], /become_method su is not supported/);
  await run([{ ping: {} }], { play: { become: false } });
});

test('a setting that is wrong has its line, and one that is not followed a warning', async () => {
  const { folder, run } = project({ 'ansible.cfg': '[defaults]\nforks = 5 # few\n' });
  assert.match(
    (await run(say('a'), { code: 1 })).output,
    /forks must be a whole number.*starts with a semicolon.*"line":2/,
  );
  writeFiles(folder, {
    'ansible.cfg': '[defaults]\nhash_behaviour = merge\nvault_password_file = .absent\nstdout_callback = yaml\n',
  });
  assert.deepEqual(
    (await run(say('a'))).stderr.match(/ansible.cfg:2: .*hash_behaviour|\.absent.*does not exist|callback/g).length,
    2,
  );
  chmodSync(folder, 0o777);
  assert.match((await run(say('a'))).stderr, /not read, since anyone may write/);
});

test("ansible.cfg names the inventory, unless ichor's own convention or a cluster's secrets do", async () => {
  const hostsWith = async (files) => {
    const cwd = scratch({
      'play.yaml': PLAY,
      'ansible.cfg': '[defaults]\ninventory = named\n',
      named: 'from-config\n',
      ...files,
    });
    const { tasks, stderr } = expectExit(await ichor(['run', 'play.yaml', '--json'], { cwd }), 0);
    return [tasks.map(({ host }) => host).join(), /not Ansible's setting/.test(stderr)];
  };
  assert.deepEqual(await hostsWith({ 'inventory/hosts': 'usual\n' }), ['from-config', false]);
  assert.deepEqual(await hostsWith({ 'inventory/hosts': 'usual\n', 'inventory/.ichor/lab/x': '' }), ['usual', true]);
  assert.deepEqual(await hostsWith({ 'inventory/play/hosts': 'own\n' }), ['own', true]);
});

const PROMPTS = [
  { name: 'size', prompt: 'Size', default: 3, private: false },
  { name: 'token', prompt: 'Token', confirm: true },
];

test('vars_prompt asks at a terminal, once, and hides what is private', async () => {
  const tasks = [{ copy: { dest: 'out', content: '{{ size }} {{ token }}' } }, ...say('{{ token }}')];
  const cwd = scratch({ 'play.yaml': [{ hosts: 'localhost', gather_facts: false, vars_prompt: PROMPTS, tasks }] });
  const answers = ['', '{{ hunter22 }}', '{{ hunter22 }}'];
  const { code, screen } = await inTerminal(['run', 'play.yaml'], {
    cwd,
    prompt: /(?:Size \[3\]|Token): /,
    answer: () => answers.shift(),
  });
  assert.deepEqual([code, answers, readFileSync(join(cwd, 'out'), 'utf8')], [0, [], '3 {{ hunter22 }}']);
  assert.doesNotMatch(screen, /hunter22/);
});

test('without a terminal a prompt needs a default or -e, before anything changes', async () => {
  const { folder, run } = project();
  const [tasks, play] = [[{ command: 'touch ran' }, ...say('{{ size }}{{ token }}')], { vars_prompt: PROMPTS }];
  assert.match((await run(tasks, { play, code: 1 })).output, /-e token=VALUE/);
  assert.ok(!existsSync(join(folder, 'ran')));
  assert.equal((await run(tasks, { play, args: ['-e', 'token=x'] })).results[1].msg, '3x');
});

test('the password lookup keeps a secret, and a dry run makes none up', async () => {
  const { folder, run } = project();
  const tasks = [
    { copy: { dest: 'out', content: "{{ lookup('password', 'secrets/db length=24') }}" } },
    ...say("{{ lookup('password', 'secrets/db') }}"),
  ];
  assert.equal((await run(tasks, { args: ['--check'] })).statuses[0], 'deferred');
  assert.ok(!existsSync(join(folder, 'secrets')));
  const { output } = await run(tasks, { args: ['--diff'] });
  const password = readFileSync(join(folder, 'out'), 'utf8');
  assert.deepEqual([password.length, readFileSync(join(folder, 'secrets/db'), 'utf8')], [24, `${password}\n`]);
  assert.equal(statSync(join(folder, 'secrets/db')).mode & 0o777, 0o600);
  assert.ok(!output.includes(password));
  assert.deepEqual((await run(tasks)).changes, []);
});

test('add_host notifies, and is no drift', async () => {
  const play = { handlers: [{ name: 'came', ...say('came')[0] }] };
  const { statuses } = await project().run([{ add_host: { name: 'a' }, notify: 'came' }], {
    play,
    args: ['--check', '--fail-on-drift'],
  });
  assert.deepEqual(statuses, ['ok', 'ok']);
});

test('a task that cannot be left running is waited for, and async_status finds it', async () => {
  const tasks = [
    { copy: { dest: 'f', content: 'a' }, async: 60, poll: 0, register: 'job' },
    { async_status: { jid: '{{ job.ansible_job_id }}' } },
    { wait_for: { path: 'never' }, async: 1, ignore_errors: true },
  ];
  const { results, statuses } = await project().run(tasks);
  assert.deepEqual([statuses, results[1].finished, results[1].dest], [['changed', 'changed', 'failed'], true, 'f']);
});
