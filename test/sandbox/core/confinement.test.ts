import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { atEnd, thisFile } from '../../support/cleanup.ts';
import { expectExit, scratch } from '../../support/ichor.ts';
import { startSandbox } from '../../support/sandbox.ts';

const sandbox = await startSandbox(thisFile);

/** Stands for the user's real system. */
const reached = [];
const real = createServer((request, response) => response.end(String(reached.push(request.url))));
real.on('connection', () => reached.push('connection'));
await once(real.listen(0, '127.0.0.1'), 'listening');
atEnd(thisFile, () => real.close());
const { port } = real.address();

test('the inventory, extra variables and the environment all give way to the sandbox', async () => {
  const url = `https://127.0.0.1:${port}`;
  const vars = {
    proxmox_url: url,
    proxmox_token_id: 'me@pve!real',
    proxmox_token_secret: 'x',
    proxmox_ssh: `root@127.0.0.1:${port}`,
  };
  const tasks = [{ 'ensure-role': { name: 'Tried', privileges: ['VM.Audit'] } }, { command: 'env' }];
  const cwd = scratch({ 'play.yaml': [{ hosts: 'localhost', vars, tasks }] });
  const proxy = `http://127.0.0.1:${port}`;
  const env = {
    PM_API_URL: url,
    PROXMOX_VE_ENDPOINT: url,
    PROXMOX_NODE: 'real-node',
    OS_AUTH_URL: url,
    CLOUDSTACK_KEY: 'k',
    KUBECONFIG: '/k',
    HTTPS_PROXY: proxy,
  };
  const run = expectExit(await sandbox.run(['run', 'play.yaml', '-e', `proxmox_url=${url}`], { cwd, env }), 0);

  assert.deepEqual(await sandbox.api('GET', '/access/roles/Tried'), { 'VM.Audit': 1 });
  assert.deepEqual(reached, []);
  const seen = run.tasks[1].result.stdout.split('\n');
  assert.deepEqual(
    seen.filter((line) => /^(PM_|PROXMOX_|OS_|CLOUDSTACK_|KUBECONFIG)/.test(line)),
    ['PROXMOX_NODE=pve'],
  );
  assert.ok(seen.includes(`HTTPS_PROXY=${sandbox.info.env.HTTPS_PROXY}`));
  assert.ok(seen.includes(`ICHOR_INSTALL_HTTPS_PROXY=${proxy}`));
});

// These names all lead to the test's own server, or to nothing, but none is one that the fence knows as loopback.
const PROBE = `
import dns from 'node:dns/promises';
import { once } from 'node:events';
import { connect } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { defineAction, z } from 'ichor';

const lookup = (_name, { all }, done) => (all ? done(null, [{ address: '127.0.0.1', family: 4 }]) : done(null, '127.0.0.1', 4));
const at = { host: 'real.example.test', port: ${port}, lookup };
const resolver = new dns.Resolver({ timeout: 100, tries: 1 });
resolver.setServers(['127.0.0.1:${port}']);
const attempts = {
  socket: () => once(connect(at), 'connect'),
  positional: () => once(connect(${port}, '0.0.0.0'), 'connect'),
  tls: () => once(connectTls(at), 'secureConnect'),
  fetch: () => fetch('http://0.0.0.0:${port}/'),
  lookup: () => dns.lookup('127.1'),
  query: () => resolver.resolve4('real.example.test'),
};

export default defineAction({
  name: 'probe',
  summary: 'Tries each way out.',
  params: z.strictObject({}),
  async run() {
    const outcomes = {};
    for (const [name, attempt] of Object.entries(attempts)) {
      outcomes[name] = await attempt().then(() => 'got out', (error) => (error.cause ?? error).message);
    }
    return { outcomes };
  },
});
`;

test('the run itself reaches nothing but loopback, by socket or by DNS', async () => {
  const cwd = scratch({ 'tasks/probe.ts': PROBE, 'play.yaml': [{ hosts: 'localhost', tasks: [{ probe: {} }] }] });
  const { outcomes } = expectExit(await sandbox.run(['run', 'play.yaml'], { cwd }), 0).tasks[0].result;
  assert.equal(Object.keys(outcomes).length, 6);
  for (const [way, outcome] of Object.entries(outcomes)) assert.match(outcome, /is outside the sandbox/, way);
  assert.deepEqual(reached, []);
});

test('the proxy that programs are given refuses everything', async () => {
  assert.equal((await fetch(sandbox.info.env.http_proxy)).status, 403);
});
