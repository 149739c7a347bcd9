// The least that any tool could do for an unchanged re-run: log in and make the reads. Usage: bare.js SANDBOX_JSON ID...
import { readFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { json } from 'node:stream/consumers';

const { url, username, password, ca_file } = JSON.parse(readFileSync(process.argv[2], 'utf8')).proxmox;
const agent = new Agent({ keepAlive: true, maxSockets: 4, ca: readFileSync(ca_file) });

const call = (path, options, body) =>
  new Promise((resolve, reject) => {
    const onResponse = (response) => (response.statusCode === 200 ? resolve(json(response)) : reject(new Error(path)));
    request(`${url}/api2/json${path}`, { agent, ...options }, onResponse)
      .on('error', reject)
      .end(body);
  });

const { data } = await call(
  '/access/ticket',
  { method: 'POST' },
  new URLSearchParams({ username, password }).toString(),
);
const vms = process.argv.slice(3).map((vmid) => `/nodes/pve/qemu/${vmid}/pending`);
const paths = ['/access/users', '/access/acl', '/nodes/pve/storage/local/content', '/cluster/resources', ...vms];
await Promise.all(paths.map((path) => call(path, { headers: { cookie: `PVEAuthCookie=${data.ticket}` } })));
agent.destroy();
