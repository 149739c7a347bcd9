import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import { validatePlaybook } from '../../lib/engine/index.ts';
import { loadInventory } from '../../lib/inventory/index.ts';
import { loadPlaybook } from '../../lib/playbook/index.ts';
import { TaskCatalog } from '../../lib/project/catalog.ts';
import { brief, sourceFiles } from '../playbook/support.ts';
import { expectExit, ichor, scratch } from '../support/ichor.ts';

const HOSTS = '[web]\nw1\nw2\n[db]\nd1\n[all:vars]\nansible_connection=local';
const catalog = new TaskCatalog();

/** A play whose first task is on line 3. */
const play = (...lines) => ['- hosts: web', '  tasks:', ...lines.map((line) => `    - ${line}`)].join('\n');

async function assertProblems(contents, expected, chosen = {}) {
  const folder = scratch({ hosts: HOSTS, ...(typeof contents === 'string' ? { 'p.yml': contents } : contents) });
  const files = sourceFiles();
  const playbook = loadPlaybook(join(folder, 'p.yml'), { files, tasks: catalog });
  const inventory = await loadInventory([join(folder, 'hosts')], { files });
  const selection = { tags: [], skipTags: [], ...chosen };
  const found = (await validatePlaybook({ playbook, inventory, catalog, files, selection, extraVars: {} })).map(brief);
  assert.equal(found.length, expected.length, found.join('\n'));
  for (const [index, pattern] of expected.entries()) assert.match(found[index], pattern);
}

describe('each mistake in a task is reported on its line', () => {
  for (const [line, pattern] of [
    ['debgu: msg=x', /unknown task "debgu".*did you mean debug/],
    ['debug: { mgs: x }', /unknown parameter "mgs".*did you mean msg/],
    ['{ debug: {}, wehn: x }', /unknown keyword "wehn".*did you mean when/],
    ['{ debug: {}, msg: x }', /indent it under debug/],
    ['{ debug: {}, fail: {} }', /cannot be both/],
    ['name: nothing', /does nothing/],
    ['debug: some words', /does not take free text/],
    ['debug: msg="{{ x | uper }}"', /uper.*upper/],
    ['{ debug: {}, when: x is defnied }', /defnied.*defined/],
    ['assert: { that: [1 ==] }', /./],
    ['{ debug: {}, with_itmes: [] }', /itmes/],
    ['{ debug: {}, loop: names }', /loop: "{{ names }}"/],
    ['{ debug: {}, register: my-result }', /not a valid variable name/],
    ['{ debug: {}, become: maybe }', /true or false/],
    ['pause: { seconds: soon }', /seconds must be/],
    ['{ debug: {}, notify: absent }', /no handler "absent"/],
    ['{ block: [], loop: [] }', /block cannot loop/],
    ['{ import_tasks: absent.yml }', /absent.yml does not exist/],
    ['{ include_tasks: absent.yml }', /absent.yml does not exist/],
    ['{ import_tasks: "{{ inventory_hostname }}.yml" }', /must be known before the run/],
    ['{ include_role: { name: absent } }', /role "absent" does not exist/],
    ['{ debug: {}, debugger: always }', /does not support Ansible's keyword "debugger"/],
    ['ansible.builtin.user: name=x', /one of Ansible's modules, which are not turned on .*--ansible-modules/],
    ['community.general.ufw:', /one of Ansible's modules, which are not turned on .*--ansible-modules/],
    ['from_a_library: {}', /unknown task .*--ansible-modules/],
    ['lineinfile: { path: a, line: b, seuser: c }', /own lineinfile does not take seuser .*--ansible-modules/],
    ['lineinfile: { path: a, line: b, regexp: "(" }', /is not a regular expression/],
    ['apt: { name: "-o a" }', /is not a package/],
    ['meta: end_role', /belongs among a role's tasks/],
    ['{ debug: {}, tags: "{{ inventory_hostname }}" }', /must be known before the run/],
    ['{ debug: {}, connection: winrm }', /does not support "connection: winrm"/],
  ]) {
    it(line, () => assertProblems(play(line), [new RegExp(`^p.yml:3 .*${pattern.source}`)]));
  }
});

describe('mistakes across files', () => {
  it('refuses what a play cannot have', () =>
    assertProblems(
      '- gather_facts: maybe\n  vars_prompt: [{ prompt: a }]\n  strategy: host_pinned\n  vars_files: [absent.yml]',
      [
        ...[/:1 a play needs hosts/, /:1 gather_facts must be true or false/, /:2 a prompt needs the name/],
        ...[/:3 .*host_pinned/, /:4 .*absent.yml does not exist/],
      ],
    ));

  for (const directive of ['import_tasks', 'include_tasks']) {
    const files = { 'p.yml': play(`${directive}: a.yml`), 'a.yml': `- ${directive}: b.yml` };
    it(`finds a cycle of ${directive}`, () =>
      assertProblems({ ...files, 'b.yml': `- ${directive}: a.yml\n- debgu:` }, [
        /b.yml:1 include cycle: a.yml -> b.yml -> a.yml/,
        /b.yml:2 unknown task/,
      ]));
  }

  it('finds a cycle of roles and one of playbooks', () =>
    assertProblems(
      {
        'p.yml': '- { hosts: web, roles: [r] }\n- import_playbook: p.yml',
        'roles/r/meta/main.yml': 'dependencies: [r]',
      },
      [/p.yml:2 include cycle/, /main.yml:1 include cycle/],
    ));

  it('checks the variables that are used, and only those', () =>
    assertProblems(
      {
        'p.yml': play('debug: msg={{ outer }}'),
        'group_vars/web.yml': 'outer: "{{ inner }}"\ninner: "{{ 1 | nope }}"\nunused: "{{ 1 | nope }}"',
      },
      [/web.yml:2 .*nope/],
    ));

  it('reports a mistake in module_defaults where it is written', () =>
    assertProblems(`${play('debug:')}\n  module_defaults:\n    debug:\n      mgs: x`, [
      /:6 .*unknown parameter "mgs"/,
    ]));
});

describe('parameters that come from the inventory', () => {
  const withVars = (...lines) => ({ 'p.yml': play(...lines), 'group_vars/web.yml': 'tries: lots' });
  const use = 'wait_for: { timeout: "{{ tries }}" }';

  it('are checked for each host', () =>
    assertProblems(withVars(use), [/:3 .*timeout must be.*"lots" \(for w1 and 1 more\).*tries is set at .*web.yml:1/]));

  it('are checked when one template gives them all', () =>
    assertProblems(
      withVars(`{ wait_for: "{{ settings | combine({}) }}", vars: { settings: { timeout: "{{ tries }}" } } }`),
      [/"lots".*web.yml:1/],
    ));

  it('are checked for each item', () =>
    assertProblems(withVars('{ wait_for: { timeout: "{{ item }}" }, loop: [1, "{{ tries }}"] }'), [/"lots"/]));

  for (const [name, lines, selection] of [
    ['a fact replaces the value', ['set_fact: tries=1', use]],
    ['variables are included first', ['include_vars: other.yml', use]],
    ['when is false', [`{ ${use}, when: tries is number }`]],
    ['when reads a result', ['{ debug: {}, register: r }', `{ ${use}, when: r is not defined }`]],
    ['when reads the mode', [`{ ${use}, when: not ansible_check_mode }`]],
    ['the host may have left', ['{ meta: end_host, when: tries is string }', use]],
    ['the failure is expected', [`{ ${use}, ignore_errors: true }`, `{ block: [{ ${use} }], rescue: [debug: {}] }`]],
    ['a lookup gives it', [`wait_for: { timeout: "{{ lookup('env', 'TRIES') }}" }`]],
    ['tags leave it out', ['debug:', use], { tags: ['debug'] }],
    ['the run starts later', [use, '{ name: later, debug: {} }'], { startAtTask: 'later' }],
  ]) {
    it(`are left alone when ${name}`, () => assertProblems(withVars(...lines), [], selection));
  }
});

describe('a selection that matches nothing', () => {
  const playbook = play('{ name: Greet, debug: {}, tags: greeting }');
  for (const [selection, ...expected] of [
    [{ tags: ['greting'], skipTags: ['nope'] }, /--tags greting.*did you mean greeting/, /--skip-tags nope/],
    [{ tags: ['unheard-of'] }, /The tags are: debug, greeting\./],
    [{ limit: 'web:!w3' }, /--limit w3 matches no host or group/],
    [{ limit: 'web:&db' }, /matches no host/],
    [{ limit: 'db' }, /no host of any play/],
    [{ startAtTask: 'Gret' }, /did you mean Greet/],
    [{ tags: ['debug', 'greeting'], limit: 'w*', startAtTask: 'Gr*' }],
  ]) {
    it(JSON.stringify(selection), () => assertProblems(playbook, expected, selection));
  }
});

it('a run reports all its mistakes, with their lines, before it changes anything', async () => {
  const lines = ['command: touch ran', 'debgu:', 'debug:\n        msg: {{ x }}/y', 'debug: { msg: a, msg: b }'];
  const lookup = `wait_for: { timeout: "{{ lookup('pipe', 'touch ran') }}" }`;
  const cwd = scratch({ hosts: HOSTS, 'p.yml': play(...lines, lookup) });
  const { output } = expectExit(await ichor(['run', 'p.yml', '-i', 'hosts'], { cwd }), 1);
  for (const part of [
    'p.yml:4',
    '- debgu:',
    'did you mean debug',
    'p.yml:6',
    'in quotes',
    'p.yml:7',
    'duplicate key',
  ]) {
    assert.ok(output.includes(part), `${part} is missing from:\n${output}`);
  }
  assert.equal(existsSync(join(cwd, 'ran')), false);
});

it('--start-at-task runs that task and all after it, and a misspelt group gets a warning', async () => {
  const tasks = ['debug: msg=1', 'block: [{ name: Second, debug: msg=2 }, debug: msg=3]', 'debug: msg=4'];
  const cwd = scratch({ hosts: HOSTS, 'p.yml': play(...tasks).replace('web', 'w1:wbe') });
  const run = expectExit(await ichor(['run', 'p.yml', '-i', 'hosts', '--json', '--start-at-task=Second'], { cwd }), 0);
  assert.deepEqual(
    run.tasks.map(({ result }) => result.msg),
    ['2', '3', '4'],
  );
  assert.match(run.events.find(({ event }) => event === 'warning').message, /wbe.*did you mean web/);
});
