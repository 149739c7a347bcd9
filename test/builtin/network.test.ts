import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTcpServer } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { atEnd } from '../support/cleanup.ts';
import { freePort } from '../support/sshd.ts';
import { project, tolerated } from './support.ts';

async function listening(t, server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(t, () => server.close());
  return server.address().port;
}

test('uri sends, logs in, follows and reports as Ansible does, and sends nothing in a dry run', async (t) => {
  let requests = 0;
  const server = createServer(async (request, response) => {
    requests += 1;
    const { url, method, headers } = request;
    if (url === '/moved') return response.writeHead(302, { location: '/' }).end();
    if (url === '/private' && headers.authorization !== `Basic ${btoa('me:open-sesame')}`) {
      return response.writeHead(401, { 'www-authenticate': 'Basic realm="x"' }).end();
    }
    response.writeHead(200, {
      'content-type': 'application/json',
      'set-cookie': ['a=1; Path=/', 'b=2'],
      failed: 'yes',
    });
    response.end(JSON.stringify({ method, type: headers['content-type'], body: await text(request) }));
  });
  const base = `http://127.0.0.1:${await listening(t, server)}`;
  const { folder, run } = project();
  const tasks = tolerated([
    { name: 'json', uri: { url: base, method: 'post', body: { a: 1 }, body_format: 'json' } },
    { name: 'form', uri: { url: base, method: 'PUT', body: { q: ['a b', '&'] }, body_format: 'form-urlencoded' } },
    { name: 'moved', uri: { url: `${base}/moved`, dest: 'saved' } },
    { name: 'same', uri: { url: base, dest: 'saved' } },
    { name: 'unsafe', uri: { url: `${base}/moved`, method: 'POST', status_code: '301,302' } },
    { name: 'login', uri: { url: `${base}/private`, user: 'me', password: 'open-sesame' } },
    { name: 'denied', uri: { url: `${base}/private` } },
    { name: 'down', uri: { url: `http://127.0.0.1:${await freePort()}` } },
  ]);
  await run(tasks, { args: ['--check'] });
  assert.equal(requests, 0);

  const { named, statuses, output } = await run(tasks);
  assert.deepEqual(statuses, ['ok', 'ok', 'changed', 'ok', 'ok', 'ok', 'failed', 'failed']);
  assert.deepEqual(named.json.result.json, { method: 'POST', type: 'application/json', body: '{"a": 1}' });
  assert.deepEqual(named.json.result.cookies, { a: '1', b: '2' });
  assert.equal(named.form.result.json.body, 'q=a+b&q=%26');
  assert.equal(named.moved.result.redirected, true);
  assert.equal(JSON.parse(readFileSync(join(folder, 'saved'), 'utf8')).method, 'GET');
  assert.match(named.denied.error, /^Status code was 401 and not \[200\]/);
  assert.equal(named.down.result.status, -1);
  assert.doesNotMatch(output, /open-sesame/);
});

test('wait_for waits for ports and files to come and to go, and gives up in time', async (t) => {
  let greetings = 0;
  const server = createTcpServer((socket) =>
    socket.on('error', () => {}).end(++greetings > 2 ? 'ready v7' : 'booting'),
  );
  const port = await listening(t, server);
  const closed = await freePort();
  const { named, statuses } = await project({ log: 'one\ntwo\n' }).run(
    tolerated([
      { name: 'greeting', wait_for: { port, search_regex: 'ready v(?P<version>\\d)' } },
      { wait_for: { port: closed, state: 'stopped' } },
      { wait_for: { path: 'log', search_regex: '^two$' } },
      { wait_for: { path: 'none', state: 'absent' } },
      { wait_for_connection: {} },
      { name: 'late', wait_for: { port: closed, timeout: 0.2, msg: 'it never came' } },
      { wait_for: { path: 'log', state: 'absent', timeout: 0.2 } },
    ]),
  );
  assert.deepEqual(statuses, ['ok', 'ok', 'ok', 'ok', 'ok', 'failed', 'failed']);
  assert.deepEqual(named.greeting.result.match_groupdict, { version: '7' });
  assert.equal(named.late.error, 'it never came');
});
