import assert from 'node:assert/strict';
import { appendFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import * as z from 'zod';
import { expectExit, ichor, ROOT, scratch } from '../support/ichor.ts';

const output = async (args, cwd) => expectExit(await ichor(args, { cwd: cwd ?? scratch() }), 0).stdout;
const validatorOf = (text) => {
  const schema = z.fromJSONSchema(JSON.parse(text));
  return (value) => schema.safeParse(value).success;
};

const ownRole = () =>
  scratch({
    'playbooks/own.yaml': [{ hosts: 'all', roles: ['agent'] }],
    'playbooks/roles/agent/defaults/main.yaml': { port: 9345, pin: 'open-sesame' },
    'playbooks/roles/agent/meta/argument_specs.yaml': {
      argument_specs: {
        main: {
          short_description: 'An agent',
          options: {
            port: { type: 'int', description: ['Where it listens.', 'Any will do.'] },
            pin: { no_log: true },
            channel: { required: true, choices: ['stable', 'latest'] },
            peers: { type: 'list', elements: 'dict', options: { weight: { type: 'float', default: 1 } } },
            'ports_*': { type: 'list', elements: 'int' },
          },
        },
        remove: { options: { force: { type: 'bool' } } },
      },
    },
  });

test("doc gives a shipped playbook's variables, with the defaults of its own roles", async () => {
  const site = await output(['doc', 'site']);
  assert.match(site, /^ {2}vm_cores {2}\(integer; default: 2\)\n {6}\w/m);
  assert.match(site, /^ {2}talos_version {2}\(text; required\)/m);
  assert.match(await output(['doc', 'ichor.k3s', '--markdown']), /^\| `vm_cores` \| integer \| `4` \|/m);
  assert.match(expectExit(await ichor(['doc', 'rancer']), 1).stderr, /did you mean rancher/);
});

test("doc describes a project's role, each entry point of it, and a playbook that uses it", async () => {
  const cwd = ownRole();
  const main = [
    'An agent (agent)',
    '  port  (integer; default: 9345)',
    '      Where it listens. Any will do.',
    '  pin  (text)',
    '  channel  (stable | latest; required)',
    '  peers  (list of mapping)',
    '  peers[].weight  (number; default: 1)',
    '  ports_*  (list of integer)',
  ].join('\n');
  const remove = 'agent, tasks_from: remove\n  force  (boolean)';
  assert.equal(await output(['doc', 'agent'], cwd), `agent: its variables\n\n${main}\n\n${remove}\n`);
  assert.equal(await output(['doc', 'own.yaml'], cwd), `own.yaml: its variables\n\n${main}\n`);
});

test("the schema of variables takes templates and the user's own names, and refuses wrong values", async () => {
  const takes = validatorOf(await output(['schema', 'vars', 'own.yaml'], ownRole()));
  for (const vars of [null, { port: 1, mine: [] }, { port: '{{ x }}', channel: null }, { ports_a: [1, '{{ x }}'] }]) {
    assert.ok(takes(vars), JSON.stringify(vars));
  }
  for (const vars of [[], { port: 'many' }, { channel: 'nightly' }, { ports_a: ['www'] }, { peers: [{ wieght: 1 }] }]) {
    assert.ok(!takes(vars), JSON.stringify(vars));
  }
});

test('the schema of inventories reaches the variables of hosts and groups at any depth', async () => {
  const takes = validatorOf(await output(['schema', 'inventory']));
  const placings = [
    (vars) => ({ all: { vars } }),
    (vars) => ({ workers: { hosts: { a: null, b: vars } }, empty: null }),
    (vars) => ({ all: { children: { nodes: { children: { workers: { hosts: { a: vars } } } } } } }),
  ];
  for (const place of placings) {
    assert.ok(takes(place({ vm_cores: 4, vm_memory: '16G', talos_patches_gpu: [{ machine: {} }], mine: 1 })));
    assert.ok(!takes(place({ vm_cores: 'many' })));
  }
  assert.ok(!takes({ workers: { host: { a: null } } }));
});

for (const name of readdirSync(join(ROOT, 'inventory'))) {
  test(`init --playbook ${name} writes one line, and an inventory that fits the schema which it names`, async () => {
    const cwd = scratch();
    await output(['init', '--playbook', name], cwd);
    const read = (...path) => readFileSync(join(cwd, ...path), 'utf8');
    assert.deepEqual(parse(read(`playbooks/${name}.yaml`)), [{ import_playbook: `ichor.${name}` }]);
    for (const file of readdirSync(join(cwd, 'inventory', name))) {
      const text = read('inventory', name, file);
      const [, schema] = /^# yaml-language-server: \$schema=(.*)/.exec(text);
      assert.ok(validatorOf(read('inventory', name, schema))(parse(text)), file);
    }
    await output(['validate', `${name}.yaml`], cwd);
  });
}

test('a wrong value for the shipped playbook is reported once, on the line that the user wrote', async () => {
  const cwd = scratch({ 'inventory/site/group_vars/controlplane.yaml': '# Bigger\nvm_cores: many\n' });
  await output(['init'], cwd);
  const { stderr } = expectExit(await ichor(['validate', 'site.yaml'], { cwd }), 1);
  assert.deepEqual(stderr.match(/^error: .*/gm), [
    'error: inventory/site/group_vars/controlplane.yaml:2:1: ichor.talos_settings: vm_cores must be a whole number, not this text',
  ]);
  await output(['validate', 'site.yaml', '-e', 'vm_cores=4'], cwd);
});

test('init --copy gives the playbook without its roles, and doctor knows it until it is edited', async () => {
  const cwd = scratch();
  await output(['init', '--copy', '--playbook', 'rancher'], cwd);
  assert.deepEqual(readdirSync(join(cwd, 'playbooks')), ['rancher.yaml']);
  assert.match(
    await output(['doctor', 'rancher.yaml'], cwd),
    /^ok +playbook +playbooks\/rancher.yaml is an unedited copy/m,
  );
  assert.match(expectExit(await ichor(['init', '--playbook', 'rancher'], { cwd }), 1).stderr, /would be overwritten/);
  appendFileSync(join(cwd, 'playbooks/rancher.yaml'), '# Mine\n');
  assert.doesNotMatch(await output(['doctor', 'rancher.yaml'], cwd), /unedited/);
});
