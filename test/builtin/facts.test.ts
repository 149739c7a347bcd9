import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { machine } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { project } from './support.ts';

const HOSTS = {
  all: {
    hosts: {
      here: { ansible_connection: 'local' },
      away: { ansible_host: '127.0.0.1', ansible_port: 1, ansible_kernel: 'given' },
    },
  },
};
const IMPLICIT = { gather_facts: undefined, fact_path: '{{ playbook_dir }}' };

function start(files = {}) {
  const { folder, run } = project({ 'hosts.yaml': HOSTS, ...files });
  const play = (hosts, tasks, { args = [], play = {}, ...more } = {}) =>
    run(tasks, { hosts, args: ['-i', 'hosts.yaml', '-vv', ...args], play: { ...IMPLICIT, ...play }, ...more });
  return { folder, play };
}

const calls = ({ events }) => events.filter(({ event }) => event === 'call').length;
const say = (msg) => ({ debug: { msg } });

test('a play that reads no fact asks no host', async () => {
  const run = await start().play('all', [
    say('{{ ansible_user | default("-") }} {{ ansible_own | default("-") }} {{ hostvars.away.ansible_port }}'),
  ]);
  assert.equal(calls(run), 0);
});

test("facts are gathered once, when first read, also from another host's play or in a name", async () => {
  const tasks = [
    { name: 'on {{ ansible_machine }}', ...say('{{ ansible_facts.machine }}') },
    say('{{ hostvars.here.ansible_machine }}'),
  ];
  const run = await start().play('here', tasks);
  assert.deepEqual(
    [calls(run), run.tasks[0].task, run.results.map(({ msg }) => msg)],
    [1, `on ${machine()}`, [machine(), machine()]],
  );
});

test('a fact is as it was when the play began, whoever has changed it since', async () => {
  const change = { copy: { content: '"new"', dest: '{{ playbook_dir }}/site.fact' } };
  const files = { 'site.fact': '"old"', 'templates/t.j2': '{{ ansible_local.site }}' };
  // Only the template names it, and the host changes itself.
  const hidden = start(files);
  await hidden.play('here', [change, { template: { src: 't.j2', dest: 'out' } }]);
  assert.equal(readFileSync(join(hidden.folder, 'out'), 'utf8'), 'old');

  const fresh = { setup: { fact_path: '{{ playbook_dir }}' } };
  const read = say('{{ ansible_local.site }}');
  const { results } = await start(files).play('here', [{ ...change, delegate_to: 'localhost' }, read, fresh, read]);
  assert.deepEqual([results[1].msg, results[3].msg], ['old', 'new']);
});

test("the time is that of the play's start", async () => {
  const { results } = await start().play('here', [
    { pause: { seconds: 3 } },
    say('{{ now().timestamp() - ansible_date_time.epoch | int }}'),
  ]);
  assert.ok(results[1].msg >= 2.5, String(results[1].msg));
});

test('a host that cannot be asked fails the task that reads a fact, and defers it in a dry run', async () => {
  const { play } = start();
  const reading = [say('{{ ansible_os_family | default("none") }}')];
  const { errors, results } = await play('away', reading, { code: 2 });
  assert.match(errors[0], /cannot gather the facts of away/);
  assert.equal(results[0].unreachable, true);
  assert.deepEqual((await play('away', reading, { args: ['--check'] })).statuses, ['deferred']);
  assert.equal((await play('away', [say('{{ ansible_kernel }}')])).results[0].msg, 'given');
});

test('gather_facts: true gathers first, shows no fact, and leaves a host that is away behind', async () => {
  const play = { gather_facts: true, environment: { PATH: '{{ ansible_env.PATH }}:/more' } };
  const run = await start().play('all', [{ shell: 'echo "$PATH"' }], {
    play,
    code: 2,
    env: { OWN_TOKEN: 'in confidence' },
  });
  assert.deepEqual(run.tasks.map(({ host, module, status }) => `${host} ${module} ${status}`).sort(), [
    'away setup failed',
    'here setup ok',
    'here shell changed',
  ]);
  assert.match(run.named.shell.result.stdout, /:\/more$/);
  assert.doesNotMatch(run.output, /in confidence/);
});

test('a fact that only Ansible gathers is never taken for unset', async () => {
  const { errors } = await start().play('here', [say('{{ ansible_devices | default({}) }}')], { code: 2 });
  assert.match(errors[0], /ansible_devices is gathered only by Ansible's own setup.*--ansible-modules/);
});

test("one host's failure does not let another pass over what it misses", async () => {
  const { folder, play } = start({
    'hosts.yaml': { all: { vars: { ansible_connection: 'local' }, hosts: { a: {}, b: {} } } },
  });
  const tasks = [
    { fail: {}, when: "inventory_hostname == 'a'" },
    { lineinfile: { path: 'none', line: 'x' } },
    { command: 'touch after' },
  ];
  assert.equal((await play('all', tasks, { code: 2 })).named.lineinfile.status, 'failed');
  assert.ok(!existsSync(join(folder, 'after')));
});

test("a play's run_once does not give one host another's facts", async () => {
  const hosts = { a: { folder: 'one' }, b: { folder: 'two' } };
  const files = {
    'hosts.yaml': { all: { vars: { ansible_connection: 'local' }, hosts } },
    'one/n.fact': '1',
    'two/n.fact': '2',
  };
  const play = { gather_facts: true, run_once: true, fact_path: '{{ folder }}' };
  const { named } = await start(files).play('all', [say('{{ hostvars.b.ansible_local.n }}')], { play });
  assert.equal(named.debug.result.msg, 2);
});
