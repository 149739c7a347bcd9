import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { atEnd } from '../../support/cleanup.ts';
import { assertAlike, sshHost } from './compare.ts';

test("the command and file tasks give every field that Ansible's do", async (t) => {
  const server = createServer((request, response) => {
    response.sendDate = false;
    response.setHeader('content-type', 'application/json');
    request.toArray().then((body) => response.end(JSON.stringify({ got: body.join('') })));
  }).listen(0, '127.0.0.1');
  atEnd(t, () => server.close().closeAllConnections());
  await once(server, 'listening');
  const { port } = server.address();
  const at = (name) => `{{ home }}/${name}`;
  const steps = [
    { copy: { content: 'a', dest: at('a'), mode: '0640' } },
    { copy: { content: 'a', dest: at('a') } },
    { copy: { src: at('a'), dest: at('b'), remote_src: true } },
    { template: { src: 't.j2', dest: at('t') } },
    { template: { src: 't.j2', dest: at('t') } },
    { file: { path: at('d'), state: 'directory' } },
    { file: { path: at('n'), state: 'touch' } },
    { file: { path: at('n'), state: 'absent' } },
    { slurp: { src: at('a') } },
    { command: { argv: ['echo', '{{ 1.0 }}'] } },
    { command: { cmd: 'true', creates: at('a') } },
    { shell: 'echo a', check_mode: true },
    { uri: { url: `http://127.0.0.1:${port}/`, method: 'POST', body_format: 'json', body: "{{ {'n': 2.0} }}" } },
    { wait_for: { port } },
    { ping: {} },
    { include_vars: { file: 'own.yaml' } },
    { assert: { that: 'true' } },
    { command: 'echo {{ item }}', loop: [1, 2], when: 'item == 1' },
  ];
  const files = { 'templates/t.j2': '{{ inventory_hostname }}\n', 'vars/own.yaml': { own: 1 } };
  // Ansible's `src` is a temporary file.
  await assertAlike(sshHost(t), steps, { files, ignored: ['src', 'connection'] });
});
