import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { parse } from 'yaml';
import { generatePrivateKey, publicKeyOf } from '../../../lib/clients/ssh/keys.ts';
import { atEnd } from '../../support/cleanup.ts';
import { cleanEnv, expectExit, ichor, ROOT, scratch, writeFiles } from '../../support/ichor.ts';
import { startSandbox } from '../../support/sandbox.ts';

test("the bastion's user data installs kubectl and talosctl, and nothing whose checksum is wrong", async (t) => {
  const sum = (text) => createHash('sha256').update(text).digest('hex');
  const files = {
    '/v1.35.0/bin/linux/amd64/kubectl': 'kubectl',
    '/v1.35.0/bin/linux/amd64/kubectl.sha256': sum('kubectl'),
    '/v1.12.1/talosctl-linux-amd64': 'damaged',
    '/v1.12.1/sha256sum.txt': `${sum('other')}  other\n${sum('talosctl')}  talosctl-linux-amd64\n`,
  };
  const server = createServer(({ url }, response) => response.writeHead(files[url] ? 200 : 404).end(files[url]));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => server.close());
  const mirror = `http://127.0.0.1:${server.address().port}`;
  const vars = {
    ssh_key: { public_key: 'ssh-ed25519 AAAA' },
    kubernetes_version: 'v1.35.0',
    talos_version: 'v1.12.1',
    kubectl_mirror: mirror,
    talosctl_mirror: mirror,
  };
  const template = {
    src: join(ROOT, 'playbooks/roles/ichor.openstack_bastion/templates/openstack/bastion-user-data.j2'),
    dest: 'user-data',
  };
  const cwd = scratch({ 'play.yaml': [{ hosts: 'localhost', vars, tasks: [{ template }] }] });
  expectExit(await ichor(['run', 'play.yaml'], { cwd }), 0);

  const userData = readFileSync(join(cwd, 'user-data'), 'utf8');
  assert.match(userData, /^#cloud-config\n/);
  const {
    write_files: [script],
    runcmd: [kubectl, talosctl],
  } = parse(userData);
  writeFiles(cwd, { script: script.content });
  const install = ([program, url, sums, destination]) => {
    assert.equal(program, script.path);
    return promisify(execFile)('sh', ['script', url, sums, basename(destination)], {
      cwd,
      env: { ...cleanEnv(), no_proxy: '*' },
    });
  };
  await install(kubectl);
  assert.equal(statSync(join(cwd, 'kubectl')).mode & 0o777, 0o755);
  await assert.rejects(install(talosctl), /does not match/);
  assert.ok(!existsSync(join(cwd, 'talosctl')));
  files['/v1.12.1/talosctl-linux-amd64'] = 'talosctl';
  await install(talosctl);
  assert.equal(readFileSync(join(cwd, 'talosctl'), 'utf8'), 'talosctl');
});

test('use-bastion carries only its own networks, and none while the bastion is not known', async (t) => {
  const sandbox = await startSandbox(t);
  const key = await generatePrivateKey();
  const addresses = { jump: '198.18.0.1', inside: '192.0.2.5', outside: '198.18.0.2' };
  for (const [name, address] of Object.entries(addresses)) {
    await sandbox.control('/guests/power-on', {
      name,
      nics: [{ address: `${address}/24` }],
      drives: [{ slot: 'virtio0', medium: { os: 'linux', form: 'disk', agent: false } }],
      cloudInit: { instanceId: name, sshKeys: [await publicKeyOf(key, 'the key')] },
    });
  }
  const hosts = Object.fromEntries(Object.entries(addresses).map(([name, ansible_host]) => [name, { ansible_host }]));
  const tunnel = { 'use-bastion': { cidrs: '192.0.2.0/24' } };
  const look = { hosts: 'inside:outside', tasks: [{ wait_for_connection: {} }, { slurp: { src: '/etc/hostname' } }] };
  const unknown = { ...tunnel, vars: { ansible_host: '{{ made.public_key }}' } };
  const cwd = scratch({
    'inventory/hosts.yaml': {
      all: { hosts, vars: { cluster_name: 'demo', ansible_user: 'ubuntu', ansible_ssh_private_key: key } },
    },
    'play.yaml': [{ hosts: 'jump', tasks: [tunnel] }, look],
    'missing.yaml': [{ hosts: 'jump', tasks: [{ 'ensure-ssh-key': {}, register: 'made' }, unknown] }, look],
  });
  const forwarded = () => sandbox.requests().filter(({ method }) => method === 'direct-tcpip');

  for (const [count, flags] of [
    [1, []],
    [2, ['--limit', 'inside']],
  ]) {
    expectExit(await sandbox.run(['run', 'play.yaml', ...flags], { cwd }), 0);
    assert.equal(forwarded().length, count);
  }
  const { tasks } = expectExit(await sandbox.run(['run', 'missing.yaml', '--check'], { cwd }), 0);
  const read = Object.fromEntries(tasks.filter(({ module }) => module === 'slurp').map((task) => [task.host, task]));
  assert.equal(read.outside.status, 'ok');
  assert.match(read.inside.reason ?? read.inside.error, /the bastion jump is not there yet/);
});
