import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ProxyAgent, request } from 'undici';
import { parse } from 'yaml';
import { expectExit, ichor, ROOT, scratch, writeFiles } from './ichor.ts';
import { talosctlPath } from './programs.ts';
import { eventually, startSandbox } from './sandbox.ts';

/** Only ends a run that hangs: a rolling upgrade takes minutes on a busy machine. */
const PATIENCE_MS = 900_000;

const PLAIN_SCHEMATIC = '376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba';

const shipped = (file) => parse(readFileSync(join(ROOT, 'inventory/site', file), 'utf8'));

/** The one line that `ichor init` writes for each shipped playbook, by its path in a project. */
export const ONE_LINE_PLAYBOOKS = Object.fromEntries(
  readdirSync(join(ROOT, 'playbooks'))
    .filter((file) => file.endsWith('.yaml'))
    .map((file) => [`playbooks/${file}`, [{ import_playbook: `ichor.${file.replace('.yaml', '')}` }]]),
);

/**
 * A project as `ichor init` makes it, on a sandbox. Edit `vars`, `controlplane` and `workers` (each host's
 * variables by its name) as a user would edit the files: they are written out before each run.
 */
export class Site {
  cwd = scratch(ONE_LINE_PLAYBOOKS);

  constructor(sandbox, { vars = {}, controlplane = shipped('hosts.yaml').controlplane.hosts, workers = {} } = {}) {
    this.sandbox = sandbox;
    this.vars = { ...shipped('cluster.yaml').all.vars, talos_timeout: 300, ...vars };
    this.controlplane = controlplane;
    this.workers = workers;
    talosctlPath();
  }

  get secrets() {
    return this.sandbox.secretsOf(this.vars.cluster_name);
  }

  save() {
    writeFiles(this.cwd, {
      'inventory/site/hosts.yaml': { controlplane: { hosts: this.controlplane }, workers: { hosts: this.workers } },
      'inventory/site/cluster.yaml': { all: { vars: this.vars } },
    });
  }

  /** Starts any command of ichor's in the project, with --sandbox and --json. */
  start(args, options) {
    this.save();
    return this.sandbox.startRun(args, { cwd: this.cwd, timeout: PATIENCE_MS, ...options });
  }

  /** Runs any command. The result also has `writes`: those that the sandbox saw meanwhile. */
  async ichor(args, options) {
    const mark = this.sandbox.mark();
    const run = await this.start(args, options).done;
    return { ...run, writes: this.sandbox.writes(mark) };
  }

  /** Runs site.yaml with these flags. */
  run(...flags) {
    return this.ichor(['run', 'site.yaml', ...flags]);
  }

  /** Gives a way to run site.yaml on the sandbox as on a real node: by connection variables, which `vars` override. */
  withoutSandboxFlag(vars) {
    return (flags, env, command = 'run') => {
      this.save();
      writeFiles(this.cwd, { 'connection.yaml': { ...this.sandbox.vars, ...vars } });
      return ichor([command, 'site.yaml', '--json', '-e', '@connection.yaml', ...flags], {
        cwd: this.cwd,
        env,
        timeout: PATIENCE_MS,
      });
    };
  }

  /** Runs site.yaml, which must leave nothing undone. */
  async converge(...flags) {
    const run = expectExit(await this.run(...flags), 0);
    assert.deepEqual(withStatus(run, 'deferred'), []);
    return run;
  }

  /** Runs site.yaml, and kills it at the call that the fault's rule names, before or after the sandbox acts on it. */
  killAt(rule, ...flags) {
    return this.sandbox.killAt(rule, () => this.start(['run', 'site.yaml', ...flags]));
  }

  async assertUnchanged() {
    const run = await this.converge();
    assert.deepEqual([run.changes, run.writes], [[], []]);
  }

  /** The sandbox's own account of what happened to the guests since `forgetHistory`. */
  history() {
    return this.sandbox.control('/guests/history');
  }

  /** The guests to which this has happened since then, in order. */
  async happened(name) {
    return (await this.history()).events.filter(({ event }) => event === name).map(({ guest }) => guest);
  }

  /** Powers on a machine that is no VM, with Talos's plain ISO. Gives its `talos_metal`. */
  async bootMetal(name, mac) {
    const medium = { os: 'talos', form: 'iso', version: this.vars.talos_version, schematic: PLAIN_SCHEMATIC };
    const drives = [{ slot: 'sata0' }, { slot: 'ide2', cdrom: true, medium }];
    await this.sandbox.control('/guests/power-on', { name, nics: [{ mac }], drives });
    const address = await eventually(async () => (await this.guest(name)).addresses[0]);
    return { address, mac, install_disk: '/dev/sda' };
  }

  async forgetHistory() {
    await this.sandbox.control('/guests/history/clear', {});
    this.volumeMark = (await this.sandbox.volumeEvents()).length;
  }

  /** Asserts that etcd never lost quorum or split, no two control planes were down together, and no other disk went. */
  async assertUnharmed({ removed = [] } = {}) {
    const { quorumLost, split, controlPlanesDownTogether, wipes } = await this.history();
    assert.deepEqual(
      { quorumLost, split, controlPlanesDownTogether, wipes },
      { quorumLost: false, split: false, controlPlanesDownTogether: false, wipes: [] },
    );
    const events = (await this.sandbox.volumeEvents()).slice(this.volumeMark ?? 0);
    const lost = events.filter(({ event, vmid }) => event !== 'allocated' && !removed.includes(Number(vmid)));
    assert.deepEqual(lost, []);
  }

  /** Asserts that etcd and Kubernetes hold just the inventory's nodes, and that all are well. */
  async assertWhole() {
    const { cluster_name: cluster } = this.vars;
    const etcds = (await this.sandbox.control('/talos/etcd')).filter(({ name, quorum }) => name === cluster && quorum);
    assert.deepEqual(
      etcds.map(({ members }) => members.map(({ hostname, up }) => [hostname, up]).sort()),
      [
        Object.keys(this.controlplane)
          .map((name) => [name, true])
          .sort(),
      ],
    );
    const nodes = (await this.nodes()).map(({ name, ready, cordoned }) => [name, ready, cordoned]);
    const names = Object.keys({ ...this.controlplane, ...this.workers });
    assert.deepEqual(nodes.sort(), names.map((name) => [name, true, false]).sort());
  }

  async nodes() {
    return this.sandbox.control('/kubernetes/nodes');
  }

  async guest(name) {
    return (await this.sandbox.control('/guests')).find((guest) => guest.name === name);
  }

  /** The config that a node runs, as text. */
  configOf(guest) {
    return this.sandbox.control('/talos/config', { guest });
  }

  /** Runs the real talosctl on a node, as its administrator would. */
  async talosctl(guest, ...args) {
    const [address] = (await this.guest(guest)).addresses;
    const route = ['--talosconfig', join(this.secrets, 'talosconfig'), '-e', address, '-n', address];
    const env = { https_proxy: this.sandbox.info.guest_proxy };
    return (await promisify(execFile)(talosctlPath(), [...args, ...route], { env })).stdout;
  }

  /** Calls the Kubernetes API with the kubeconfig that ichor wrote. */
  async kubernetes(method, path, body) {
    const { clusters, users } = parse(readFileSync(join(this.secrets, 'kubeconfig'), 'utf8'));
    const [{ cluster }, { user }] = [clusters[0], users[0]];
    const pems = [cluster['certificate-authority-data'], user['client-certificate-data'], user['client-key-data']];
    const [ca, cert, key] = pems.map((pem) => Buffer.from(pem, 'base64'));
    const dispatcher = new ProxyAgent({ uri: this.sandbox.info.guest_proxy, requestTls: { ca, cert, key } });
    const headers = { 'content-type': 'application/merge-patch+json' };
    const reply = await request(cluster.server + path, { method, headers, body: JSON.stringify(body), dispatcher });
    const data = await reply.body.json();
    await dispatcher.close();
    assert.equal(reply.statusCode, 200, JSON.stringify(data));
    return data;
  }

  /** Edits a node's config behind ichor's back. */
  async patchNode(guest, patch) {
    const file = join(scratch({ 'config.yaml': await this.configOf(guest) }), 'config.yaml');
    await this.talosctl(guest, 'apply-config', '-f', file, '-p', JSON.stringify(patch));
  }

  /** Deletes a VM behind ichor's back. */
  async deleteVm(vmid) {
    await this.sandbox.api('POST', `/nodes/pve/qemu/${vmid}/status/stop`);
    await this.sandbox.api('DELETE', `/nodes/pve/qemu/${vmid}`);
  }
}

/** `host module` for each task of a run that has this status. */
export function withStatus(run, wanted) {
  return run.tasks.filter(({ status }) => status === wanted).map(({ host, module }) => `${host} ${module}`);
}

export const warningsOf = ({ events }) =>
  events.flatMap(({ event, message }) => (event === 'warning' ? message : [])).join('\n');

/** A project on a new sandbox, with nothing built. Options: those of Site, and `sandbox` for those of startSandbox. */
export async function newSite(t, { sandbox, ...inventory } = {}) {
  return new Site(await startSandbox(t, sandbox), inventory);
}

/** Like `newSite`, with the cluster built and the sandbox's history cleared. */
export async function buildSite(t, options) {
  const site = await newSite(t, options);
  await site.converge();
  await site.forgetHistory();
  return site;
}
