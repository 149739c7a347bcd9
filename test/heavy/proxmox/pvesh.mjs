// Stands in for pvesh: passes its arguments to the sandbox's API as root, and prints as the real one does.
import { appendFileSync, readFileSync } from 'node:fs';
import { request } from 'node:https';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const [sandboxFile, logFile, verb, path, ...options] = process.argv.slice(2);
const { url, ca_file, username, password } = JSON.parse(readFileSync(sandboxFile, 'utf8')).proxmox;
appendFileSync(logFile, `${JSON.stringify([verb, path, ...options])}\n`);

function call(method, where, params, headers) {
  const target = `${url}/api2/json${encodeURI(where)}?${new URLSearchParams(params)}`;
  return new Promise((resolve, reject) => {
    const answer = async (response) => resolve({ status: response.statusCode, ...(await json(response)) });
    request(target, { method, headers, ca: readFileSync(ca_file), agent: false }, answer)
      .on('error', reject)
      .end();
  });
}

// Arguments are decoded by the locale.
const isUtf8 = /utf-?8/i.test(process.env.LC_ALL ?? '');
const decoded = (text) => (isUtf8 ? text : text.replace(/[^\0-\x7f]/gu, '\ufffd'));

const params = {};
for (let index = 0; index < options.length; index += 2) params[options[index].slice(2)] = decoded(options[index + 1]);
delete params['output-format'];

const { ticket, CSRFPreventionToken } = (await call('POST', '/access/ticket', { username, password })).data;
const login = { cookie: `PVEAuthCookie=${ticket}`, CSRFPreventionToken };
const method = { get: 'GET', create: 'POST', set: 'PUT', delete: 'DELETE' }[verb];
const { status, data, message, errors = {} } = await call(method, path, params, login);

if (status !== 200) {
  console.error(`${status === 400 ? '400 ' : ''}${message.trim()}`);
  for (const [name, text] of Object.entries(errors)) console.error(`${name}: ${text.trim()}`);
  process.exit(255);
}
const lines = [];
if (String(data).startsWith('UPID:')) {
  // A task runs in the foreground with its log ahead of the reply, and its failure does not show in the exit code.
  const task = `/nodes/${data.split(':')[1]}/tasks/${data}`;
  while ((await call('GET', `${task}/status`, {}, login)).data.status === 'running') await sleep(50);
  for (const { t } of (await call('GET', `${task}/log`, {}, login)).data) lines.push(t);
}
if (data !== null) lines.push(JSON.stringify(data));

// For another node, pvesh runs itself there and joins the lines. What is then no longer JSON, it prints as a string.
const isRemote = /^\/nodes\/(?!pve\/)/.test(path);
for (const line of isRemote && lines.length > 1 ? [JSON.stringify(lines.join(''))] : lines) console.log(line);
