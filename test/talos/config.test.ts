import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { expectExit, ichor, scratch, writeFiles } from '../support/ichor.ts';
import { talosctlPath } from '../support/programs.ts';

const cwd = scratch({ 'files/labels.yaml': 'machine: { nodeLabels: { from: file } }\n---\n', 'files/empty.yaml': '' });
const vars = { cluster_name: 'cloud', talos_version: 'v1.12.1', kubernetes_version: 'v1.34.1' };
const base = { role: 'controlplane', vip: '192.0.2.10', installer: 'ghcr.io/siderolabs/installer:v1.12.1' };
const secrets = { 'ensure-talos-secrets': { control_planes: [{ name: 'one', exists: false }] } };
const bundle = join(cwd, 'secrets/talos-secrets.yaml');
talosctlPath();

function run(tasks, more = {}, flags = []) {
  writeFiles(cwd, { 'play.yaml': [{ hosts: 'localhost', vars: { ...vars, ...more }, tasks }] });
  return ichor(['run', 'play.yaml', '--json', '--secrets-dir', 'secrets', ...flags], { cwd });
}

async function render(params, more) {
  const save = { copy: { content: '{{ talos.config }}', dest: join(cwd, 'user-data') } };
  const result = await run(
    [secrets, { 'talos-config': { ...base, name: 'one', ...params }, register: 'talos' }, save],
    more,
  );
  expectExit(result, 0);
  const text = readFileSync(join(cwd, 'user-data'), 'utf8');
  return { result, documents: parseAllDocuments(text).map((document) => document.toJS()) };
}

test('user data for a disk image is made before any node exists, and stays out of the output', async () => {
  const patches = ['@labels.yaml', '@empty.yaml', {}, '# old line ends\rmachine: { sysctls: { a.b: "off" } }'];
  const { result, documents } = await render({ additional_sans: ['198.18.0.9'], patches });
  const [{ machine, cluster }, hostname] = documents;
  assert.equal(machine.install.disk, undefined);
  assert.deepEqual([machine.certSANs, cluster.apiServer.certSANs], [['198.18.0.9'], ['198.18.0.9']]);
  assert.deepEqual([machine.nodeLabels.from, machine.sysctls, hostname.hostname], ['file', { 'a.b': 'off' }, 'one']);
  assert.equal(cluster.controlPlane.endpoint, 'https://192.0.2.10:6443');
  execFileSync(talosctlPath(), ['validate', '-c', join(cwd, 'user-data'), '-m', 'cloud', '--strict']);
  for (const secret of [machine.token, machine.ca.key, cluster.secret]) assert.ok(!result.output.includes(secret));
  assert.ok(existsSync(bundle));
});

test('the contract of the bundle outranks talos_version', async () => {
  const text = readFileSync(bundle, 'utf8');
  assert.match(text, /^# config contract: v1.12\n/);
  writeFiles(cwd, { 'secrets/talos-secrets.yaml': text.replace('v1.12', 'v1.11') });
  const { documents } = await render({});
  writeFiles(cwd, { 'secrets/talos-secrets.yaml': text });
  assert.deepEqual([documents.length, documents[0].machine.network.hostname], [1, 'one']);
});

test('bad input is refused with its cause, and without the secrets in it', async () => {
  const data = { install_disk: '/dev/sda', data_disk: '/dev/sdb' };
  const login = { config: { 'r.example': { auth: { password: 'a-long-password', usernme: 'me' } } } };
  const cases = [
    [
      { patches: [{ machine: { registries: login } }] },
      /unknown keys: machine.registries.config.r.example.auth.usernme/,
    ],
    [{ patches: [{ machine: { tokn: 'hunter2' } }] }, /unknown keys: machine.tokn\b/],
    [{ patches: [[{ op: 'add', path: '/debug', value: true }]] }, /JSON 6902/],
    [{ patches: ['labels.yaml'] }, /@FILE/],
    [{ patches: [{ machine: { network: { hostname: 'two' } } }] }, /static hostname is already set/],
    [{ ...data, patches: [{ machine: { install: { disk: '/dev/sdb' } } }] }, /installed on the data disk/],
    [{ ...data, patches: [{ machine: { install: { diskSelector: { size: '>= 10GB' } } } }] }, /might select the data/],
    [{ data_mount: '/var/mnt/data' }, /no data disk/],
    [{ kubernetes_version: 'v1.29.0' }, /does not support Kubernetes v1.29.0/],
  ];
  const tasks = cases.map(([params]) => ({ 'talos-config': { ...base, ...params }, ignore_errors: true }));
  const { errors, output } = await run(tasks);
  assert.equal(errors.length, cases.length);
  for (const [index, [, reason]] of cases.entries()) assert.match(errors[index], reason);
  assert.doesNotMatch(output, /a-long-password|hunter2/);
});

test('a patch file means what it means to talosctl', async () => {
  const main = `machine:
  nodeLabels: &labels { a: 1.10, b: 007 }
  nodeAnnotations: { <<: *labels, c: 9223372036854775807 }
  files: [{ path: /var/x, op: create, content: &name x, permissions: 0644 }]
  kubelet: { extraConfig: { podPidsLimit: 9223372036854775807 } }
`;
  const other = 'apiVersion: v1alpha1\nkind: ExtensionServiceConfig\nname: *name\nenvironment: [A=1]\n';
  const list = '- machine: { sysctls: { x.y: 1.10 } }\n- {}\n';
  writeFiles(cwd, { 'files/numbers.yaml': `${main}---\n${other}`, 'files/list.yaml': list });
  const { documents } = await render({ patches: ['@numbers.yaml', '@list.yaml'] });
  const { nodeAnnotations, files, sysctls } = documents[0].machine;
  assert.deepEqual(nodeAnnotations, { a: '1.10', b: '007', c: '9223372036854775807' });
  assert.deepEqual([files[0].permissions, sysctls, documents.at(-1).name], [0o644, { 'x.y': '1.10' }, 'x']);
  assert.match(readFileSync(join(cwd, 'user-data'), 'utf8'), /podPidsLimit: 9223372036854775807\n/);
});
