import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ProxyAgent, request } from 'undici';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { scratch } from '../../support/ichor.ts';
import { talosctlPath } from '../../support/programs.ts';
import { medium, WITH_AGENT } from '../guests/lab.ts';

export const VIP = '198.18.0.10';
export const OS_DISK = '/dev/disk/by-id/scsi-0QEMU_QEMU_HARDDISK_drive-scsi0';
export const installer = (version = 'v1.12.1') => `factory.talos.dev/metal-installer/${WITH_AGENT}:${version}`;

// One bundle for each test file, since making its RSA key takes seconds.
export const folder = scratch();
const options = ['--with-docs=false', '--with-examples=false', '--kubernetes-version=1.34.1'];
const target = [`--install-disk=${OS_DISK}`, `--install-image=${installer()}`];
execFileSync(talosctlPath(), ['gen', 'config', 'lab', `https://${VIP}:6443`, ...options, ...target], {
  cwd: folder,
  stdio: 'pipe',
});

/** The generated config. `edit` may change its main document and its list of others in place. */
export function config(type, hostname, edit = () => {}) {
  const [main] = parseAllDocuments(readFileSync(join(folder, `${type}.yaml`), 'utf8')).map((each) => each.toJS());
  const others = [{ kind: 'HostnameConfig', auto: 'off', hostname }];
  edit(main, others);
  return [main, ...others.map((other) => ({ apiVersion: 'v1alpha1', ...other }))]
    .map((each) => stringify(each))
    .join('---\n');
}

export function file(text) {
  const path = join(folder, randomUUID());
  writeFileSync(path, text);
  return path;
}

/** A cloud server: Talos already on its disk, and its config as user data. */
export const server = (name, address, userData, more = {}) => ({
  name,
  agentPort: true,
  nics: [{ address: `${address}/24` }],
  drives: [{ slot: 'virtio0', medium: medium({ form: 'disk', platform: 'openstack' }) }],
  cloudInit: { userData },
  ...more,
});

/** The real talosctl, reaching the guests of one lab through its proxy. */
export function clientOf(lab) {
  const run = (args, program = talosctlPath()) =>
    new Promise((resolve) => {
      const env = { https_proxy: lab.proxy, HOME: folder, TALOSCONFIG: join(folder, 'talosconfig') };
      execFile(program, args, { env, timeout: 45_000, killSignal: 'SIGKILL' }, (error, stdout, stderr) =>
        resolve({ ok: !error, stdout, stderr }),
      );
    });
  const on = (node, ...args) => run([...args, '-e', node, '-n', node]);
  async function ok(node, ...args) {
    const result = await on(node, ...args);
    assert.ok(result.ok, `talosctl ${args.join(' ')}: ${result.stderr}`);
    return result;
  }
  return {
    ...{ run, on, ok },
    async refused(pattern, node, ...args) {
      const result = await on(node, ...args);
      assert.ok(!result.ok, `talosctl ${args.join(' ')} succeeded: ${result.stderr}`);
      assert.match(result.stderr, pattern);
    },
    /** Specs by id. */
    async get(node, ...args) {
      const { stdout } = await ok(node, 'get', ...args, '-o', 'json');
      const found = JSON.parse(`[${stdout.replaceAll('\n}\n{', '},{')}]`);
      return Object.fromEntries(found.map(({ metadata, spec }) => [metadata.id, spec]));
    },
    /** Gives a function that calls the Kubernetes API with a kubeconfig from this node. */
    async kubernetes(node) {
      const { clusters, users } = parse((await ok(node, 'kubeconfig', '-')).stdout);
      const decoded = (text) => Buffer.from(text, 'base64');
      const ca = decoded(clusters[0].cluster['certificate-authority-data']);
      const identity = {
        cert: decoded(users[0].user['client-certificate-data']),
        key: decoded(users[0].user['client-key-data']),
      };
      return async (path, { method = 'GET', body, host = VIP, anonymous = false } = {}) => {
        const dispatcher = new ProxyAgent({ uri: lab.proxy, requestTls: { ca, ...(!anonymous && identity) } });
        const headers = { 'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json' };
        try {
          const reply = await request(`https://${host}:6443${path}`, {
            method,
            headers,
            body: JSON.stringify(body),
            dispatcher,
          });
          const text = await reply.body.text();
          return { status: reply.statusCode, body: text.startsWith('{') ? JSON.parse(text) : text };
        } finally {
          await dispatcher.destroy();
        }
      };
    },
  };
}

export const withVip = (_, others) => others.push({ kind: 'Layer2VIPConfig', name: VIP, link: 'eth0' });

/** Boots control planes cp1, cp2... at 198.18.0.11 onwards, bootstraps the first, and waits until all are ready. */
export async function startCluster(lab, size) {
  const names = Array.from({ length: size }, (_, index) => `cp${index + 1}`);
  const addresses = [];
  for (const [index, name] of names.entries()) {
    addresses.push(await lab.boot(server(name, `198.18.0.1${index + 1}`, config('controlplane', name, withVip)), 'up'));
  }
  await clientOf(lab).ok(addresses[0], 'bootstrap');
  for (const name of names) await lab.reaches(name, { stage: 'running', ready: true });
  return addresses;
}
