import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { AWKWARD_TEXT, project } from '../../builtin/support.ts';
import { bootDebian, NEEDS_ROOT } from '../../support/debian-root.ts';
import { assertAlike, onHost, sshHost } from './compare.ts';

const ON = ['--ansible-modules'];

const FILES = {
  'roles/own/tasks/main.yaml': [],
  'roles/own/module_utils/manners.py': 'def greet(name):\n    return "hello " + name\n',
  'roles/own/library/greet.py': `#!/usr/bin/python
import os
from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.manners import greet
module = AnsibleModule(dict(name=dict(required=True), any=dict(type="raw"), token=dict(no_log=True)), supports_check_mode=True)
module.warn("mind the gap")
module.exit_json(said=greet(module.params["name"]), given=repr(module.params["any"]), dry=module.check_mode, token=module.params["token"],
                 changes=["its own"], place=os.environ.get("PLACE"), ansible_facts=dict(greeted=True, ansible_host="elsewhere"))
`,
  'templates/map.j2': 'kind: ConfigMap\nmetadata: { name: {{ inventory_hostname }} }\n',
  // It stands in for the module of that name, which needs a cluster.
  'collections/ansible_collections/kubernetes/core/plugins/action/k8s.py': '',
  'collections/ansible_collections/kubernetes/core/plugins/modules/k8s.py': `#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule
module = AnsibleModule(dict(definition=dict()))
module.exit_json(**module.params)
`,
  'library/plain.sh': '#!/bin/sh\n. "$1"\necho "{\\"changed\\": true, \\"word\\": \\"$word\\"}"\n',
  'collections/ansible_collections/acme/tools/plugins/modules/mark.py': `#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule
module = AnsibleModule(dict(path=dict(type="path")))
open(module.params["path"], "w").close()
module.exit_json(changed=True)
`,
};

const ini = (value) => ({
  'community.general.ini_file': { path: '~/own.ini', section: 's', option: 'o', value, mode: '0600' },
});

for (const [release, env] of Object.entries({
  'ansible-core 2.20': {},
  "Debian's ansible-core": { PATH: `/usr/bin:${process.env.PATH}` },
})) {
  describe(`with ${release}`, () => {
    const start = async (t) => {
      const host = await sshHost(t)();
      const play = onHost({ ...host.vars, ansible_python_interpreter: '/usr/bin/python3' }, FILES);
      return {
        ...host,
        folder: play.folder,
        play: (tasks, { args = [], ...more } = {}) => play(tasks, { env, args: [...ON, ...args], ...more }),
      };
    };

    test("a collection's module is planned, shows its diff, runs and settles, on one login", async (t) => {
      const { play, own, sshd, folder } = await start(t);
      const planned = await play([ini('1')], { args: ['--diff', '--save-plan', 'plan.json'] });
      assert.deepEqual(
        [planned.statuses, planned.tasks[0].unverified, existsSync(join(own, 'own.ini'))],
        [['changed'], true, false],
      );
      assert.match(planned.changes[0].diff.after, /o = 1/);
      assert.match(JSON.parse(readFileSync(join(folder, 'plan.json'), 'utf8')).deferred[0].reason, /not verified/);
      assert.match(planned.recap.notes.join(), /not verified/);

      const logins = sshd.logins();
      assert.deepEqual((await play([ini('1'), { command: 'true' }, ini('1')])).statuses, ['changed', 'changed', 'ok']);
      assert.equal(sshd.logins(), logins + 1);

      // A plan that found nothing to do does not let it do anything.
      await play([ini('1')], { args: ['--save-plan', 'plan.json'] });
      writeFileSync(join(own, 'own.ini'), '');
      assert.deepEqual((await play([ini('1')], { args: ['--plan', 'plan.json'], code: 3 })).statuses, ['held']);
      assert.equal(readFileSync(join(own, 'own.ini'), 'utf8'), '');
    });

    test("a role's and a project's own modules run, with facts, secrets and the environment", async (t) => {
      const { play, own } = await start(t);
      const tasks = [
        {
          name: 'greet',
          greet: { name: AWKWARD_TEXT, any: '{{ [2.0, "{" ~ "{ x }" ~ "}"] }}', token: 'hunter22' },
          environment: { PLACE: 'here' },
        },
        { name: 'facts', debug: { msg: '{{ [greeted, ansible_facts.greeted, ansible_host] }}' } },
        { name: 'hidden', greet: { name: 'in confidence' }, no_log: true },
        { name: 'plain', plain: 'word="a b"' },
        { name: 'mark', mark: { path: '~/marked' } },
      ];
      const settings = { roles: ['own'], collections: ['acme.tools'] };
      const dry = await play(tasks, { play: settings, args: ['--check'] });
      assert.deepEqual([dry.statuses, dry.named.greet.result.dry], [['ok', 'ok', 'ok', 'skipped', 'skipped'], true]);
      assert.ok(!existsSync(join(own, 'marked')));

      const { named, output } = await play(tasks, { play: settings });
      const { said, given, place, changes } = named.greet.result;
      assert.deepEqual(
        [said, given, place, changes],
        [`hello ${AWKWARD_TEXT}`, "[2.0, '{{ x }}']", 'here', ['its own']],
      );
      assert.deepEqual(named.facts.result.msg, [true, true, '127.0.0.1']);
      assert.equal(named.plain.result.word, 'a b');
      assert.ok(existsSync(join(own, 'marked')));
      assert.match(output, /mind the gap/);
      assert.doesNotMatch(output, /hunter22|in confidence/);
    });

    test('what cannot run is refused by name, before anything changes', async (t) => {
      const { play, own } = await start(t);
      const tasks = [
        { file: { path: '~/first', state: 'touch' } },
        { 'ansible.posix.synchronize': { src: 'a', dest: 'b' } },
        { assemble: { src: 'a', dest: 'b' } },
        { comand: { cmd: 'true' } },
        { 'acme.missing.thing': {} },
      ];
      const { output } = await play(tasks, { code: 1 });
      for (const said of [
        /synchronize needs Ansible's action plugin/,
        /assemble needs Ansible's action plugin/,
        /did you mean command/,
        /collection install acme\.missing/,
      ]) {
        assert.match(output, said);
      }
      assert.ok(!existsSync(join(own, 'first')));
    });

    test("Ansible's module takes over what a task of ours lacks", async (t) => {
      const { play, own } = await start(t);
      const { named } = await play(
        [
          { name: 'edit', lineinfile: { path: '~/f', line: 'a', create: true, unsafe_writes: true } },
          { name: 'k8s', 'kubernetes.core.k8s': { template: 'map.j2' } },
          { name: 'yum', yum: { name: 'a' }, check_mode: true, when: false },
          { name: 'fact', debug: { msg: '{{ ansible_python.version.major }}' } },
          {
            name: 'no python',
            getent: { database: 'passwd' },
            vars: { ansible_python_interpreter: '/none/python' },
            ignore_errors: true,
          },
        ],
        { play: { gather_facts: true } },
      );
      assert.deepEqual(
        [named.edit.unverified, readFileSync(join(own, 'f'), 'utf8'), named.fact.result.msg],
        [true, 'a\n', 3],
      );
      assert.equal(named.k8s.result.definition, 'kind: ConfigMap\nmetadata: { name: box }\n');
      assert.match(named['no python'].hint, /need Python on the host/);
    });
  });
}

test('package hands a host without apt to its own module, also under a saved plan', async () => {
  const module = `#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule
module = AnsibleModule(dict(name=dict(type="list"), state=dict()), supports_check_mode=True)
module.exit_json(changed=True, dry=module.check_mode, **module.params)
`;
  const { run } = project({ 'library/own_manager.py': module });
  const tasks = [
    { package: { name: ['@a group'], state: 'present', use: 'own_manager' }, environment: { PATH: '/nowhere' } },
  ];
  assert.match((await run(tasks, { code: 2 })).errors[0], /has no apt-get.*--ansible-modules/);
  await run(tasks, { args: [...ON, '--save-plan', 'plan.json'] });
  const [{ name, dry }] = (await run(tasks, { args: [...ON, '--plan', 'plan.json'] })).results;
  assert.deepEqual([name, dry], [['@a group'], false]);
});

test('without Ansible the opt-in costs a playbook of our own tasks nothing, and says what is missing otherwise', async () => {
  const { run } = project();
  const env = { PATH: '/nowhere', ICHOR_ANSIBLE_MODULES: '1' };
  await run([{ debug: {} }], { env });
  assert.match(
    (await run([{ user: { name: 'a' } }], { env, code: 1 })).output,
    /cannot start ansible-config: it is not on PATH/,
  );
});

test('in a throwaway Debian, modules change what they do under Ansible, also through sudo', {
  skip: NEEDS_ROOT,
}, async (t) => {
  const steps = [
    { group: { name: 'crew', gid: 2000 } },
    { user: { name: 'deck', uid: 2000, group: 'crew', shell: '/bin/sh' } },
    { user: { name: 'deck', uid: 2000, group: 'crew', shell: '/bin/sh' } },
    { user: { name: 'deck', shell: '/bin/bash' }, check_mode: true },
    { ...ini('1'), become: true, become_user: 'deck' },
    { user: { name: 'deck', state: 'neither' } },
    { getent: { database: 'passwd', key: 'deck' } },
    { set_fact: { entry: '{{ getent_passwd.deck }}' } },
    { shell: 'stat -c %U /home/deck/own.ini; cat /home/deck/own.ini' },
    // Without systemd, service is Ansible's.
    {
      shell:
        'cp /share/beat /etc/init.d/ && chmod +x /etc/init.d/beat && rm -r /run/systemd/system && mv /usr/bin/systemctl /root',
    },
    { service: { name: 'beat', state: 'started', use: 'service' } },
    { stat: { path: '/run/beat', get_attributes: false } },
  ];
  const beat = '#!/bin/sh\ncase $1 in start) : > /run/beat ;; status) test -e /run/beat || exit 3 ;; esac\n';
  const ignored = ['inode', 'dev', 'atime', 'mtime', 'ctime'];
  await assertAlike(() => bootDebian(t, { beat }), steps, { args: ON, ignored });
});
