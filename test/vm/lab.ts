import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { createServer } from 'node:http';
import { imageOf } from '../../lib/sandbox/factory/medium.ts';
import { atEnd } from '../support/cleanup.ts';
import { expectExit, scratch, startIchor, writeFiles } from '../support/ichor.ts';
import { startSandbox } from '../support/sandbox.ts';

/** The role that a widely followed guide gives its token. */
const GUIDE = `Datastore.AllocateSpace Datastore.AllocateTemplate Datastore.Audit Pool.Allocate Pool.Audit Sys.Audit
  Sys.Console Sys.Modify VM.Allocate VM.Audit VM.Clone VM.Config.CDROM VM.Config.Cloudinit VM.Config.CPU VM.Config.Disk
  VM.Config.HWType VM.Config.Memory VM.Config.Network VM.Config.Options VM.Migrate VM.PowerMgmt SDN.Use`.split(/\s+/);
const AGENT = { 8: ['VM.Monitor'], 9: ['VM.GuestAgent.Audit', 'VM.GuestAgent.Unrestricted'] };

export const KEY = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPv/vj77/74++/++Pvv/vj77/74++/++Pvv/vj77/74+ ops@example.test';
export const BOOTABLE = { cpu: 'host', memory: 2048 };
export const disk = (size, more = {}) => ({ storage: 'local-lvm', size, ...more });

/** A sandbox, and a project whose hosts each hand their `vm` to ensure-vm, as a token with the guide's role. */
class Lab {
  cwd = scratch();
  /** Tasks that run once, before the VMs. */
  before = [];
  /** Tasks that follow, for each host. */
  after = [];

  constructor(t, sandbox, privileges) {
    Object.assign(this, { t, sandbox, privileges });
  }

  async prepare() {
    await this.api('POST', '/access/roles', { roleid: 'Guide', privs: this.privileges.join(',') });
    await this.api('POST', '/access/users', { userid: 'guide@pve' });
    await this.api('PUT', '/access/acl', { path: '/', users: 'guide@pve', roles: 'Guide' });
    const { value } = await this.api('POST', '/access/users/guide@pve/token/lab', { privsep: 0 });
    const { proxmox_username, proxmox_password, ...vars } = this.sandbox.vars;
    const token = { proxmox_token_id: 'guide@pve!lab', proxmox_token_secret: value };
    this.vars = { ...vars, ...token, proxmox_node: 'pve', cluster_name: 'lab' };
    return this;
  }

  api(...call) {
    return this.sandbox.api(...call);
  }

  start(vms, flags = [], command = 'run') {
    const hosts = Object.fromEntries(Object.entries(vms).map(([name, vm]) => [name, { vm }]));
    const tasks = [
      ...this.before.map((task) => ({ ...task, run_once: true })),
      { 'ensure-vm': '{{ vm }}', register: 'made' },
      ...this.after,
    ];
    writeFiles(this.cwd, { 'hosts.yaml': { all: { hosts, vars: this.vars } }, 'vms.yaml': [{ hosts: 'all', tasks }] });
    const args = [command, 'vms.yaml', '-i', 'hosts.yaml', '--json', ...flags];
    return startIchor(args, { cwd: this.cwd, timeout: 100_000 });
  }

  /** Runs the playbook, and adds the writes that it made and each host's ensure-vm event. */
  async run(vms, flags = [], { exit = 0, command } = {}) {
    const mark = this.sandbox.mark();
    const run = expectExit(await this.start(vms, flags, command).done, exit);
    const events = run.tasks.filter(({ module }) => module === 'ensure-vm');
    const host = Object.fromEntries(events.map((event) => [event.host, event]));
    return { ...run, host, writes: this.sandbox.writes(mark), requests: this.sandbox.requests(mark) };
  }

  /** Asserts that a dry run writes nothing and lists what the run then changes. */
  async converge(vms, flags = []) {
    const check = await this.run(vms, ['--check']);
    assert.deepEqual(check.writes, []);
    const run = await this.run(vms, flags);
    assert.deepEqual(byResource(run.changes), byResource(check.changes));
    return { ...run, check };
  }

  async assertSettled(vms) {
    const again = await this.run(vms);
    assert.deepEqual([again.changes, again.writes], [[], []]);
    return again;
  }

  /** Asserts that each host fails with its message, and that nothing is written. */
  async assertRefused(cases, flags = []) {
    const vms = Object.fromEntries(Object.entries(cases).map(([name, [vm]]) => [name, vm]));
    const run = await this.run(vms, flags, { exit: 2 });
    for (const [name, [, message]] of Object.entries(cases)) {
      assert.match(`${run.host[name]?.error} ${run.host[name]?.hint}`, message, `${name}: ${run.host[name]?.error}`);
    }
    assert.deepEqual(run.writes, []);
  }

  async guests() {
    return (await this.api('GET', '/cluster/resources', { type: 'vm' })).sort((a, b) => a.vmid - b.vmid);
  }

  async ids() {
    return (await this.guests()).map(({ vmid }) => vmid);
  }

  /** A call below a VM's own path, on whichever node it is. */
  async vm(method, vmid, path, params) {
    const { node } = (await this.guests()).find((guest) => guest.vmid === vmid);
    return this.api(method, `/nodes/${node}/qemu/${vmid}${path}`, params);
  }

  /** What is in force. */
  config(vmid) {
    return this.vm('GET', vmid, '/config', { current: 1 });
  }

  async pending(vmid) {
    const rows = await this.vm('GET', vmid, '/pending');
    return rows.filter((row) => 'pending' in row || row.delete).map(({ key }) => key);
  }

  async status(vmid) {
    return (await this.vm('GET', vmid, '/status/current')).status;
  }

  set(vmid, params) {
    return this.vm('POST', vmid, '/config', params);
  }

  byHand(vmid, params, node = 'pve') {
    return this.api('POST', `/nodes/${node}/qemu`, { vmid, ...params });
  }

  async volumes(storage = 'local-lvm') {
    return (await this.api('GET', `/nodes/pve/storage/${storage}/content`)).map(({ volid }) => volid).sort();
  }

  /** Serves bytes on loopback, and gives their URL and checksum. */
  async serve(name, bytes) {
    const server = createServer((_, response) => response.end(bytes));
    await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
    atEnd(this.t, () => server.close());
    const checksum = `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
    return { url: `http://127.0.0.1:${server.address().port}/${name}`, checksum };
  }

  cloudImage() {
    return this.serve('cloud.img', imageOf({ os: 'linux', form: 'disk', agent: false }, 'qcow2'));
  }

  /** Puts a file on `local`, and gives its volume id. */
  async store(content, filename, { url }) {
    await this.api('POST', '/nodes/pve/storage/local/download-url', { content, filename, url });
    return `local:${content}/${filename}`;
  }

  async iso(name) {
    return this.store('iso', name, await this.serve(name, Buffer.alloc(4096, name)));
  }

  /** A disk from which a guest boots, given BOOTABLE, and so obeys a shutdown. */
  async bootDisk({ agent = false } = {}) {
    const factory = this.vars.talos_factory_url;
    const officialExtensions = agent ? ['siderolabs/qemu-guest-agent'] : [];
    const body = JSON.stringify({ customization: { systemExtensions: { officialExtensions } } });
    const { id } = await (await fetch(`${factory}/schematics`, { method: 'POST', body })).json();
    const url = `${factory}/image/${id}/v1.12.1/nocloud-amd64.qcow2`;
    const import_from = await this.store('import', `${id}.qcow2`, { url });
    return disk('20G', { import_from });
  }
}

function byResource(changes) {
  return changes.toSorted((a, b) => a.resource.localeCompare(b.resource));
}

/** Each change as `field risk`, sorted. */
export function risksOf({ changes }) {
  return changes.map(({ field, risk, held }) => `${field} ${risk}${held ? ' held' : ''}`).sort();
}

export async function startLab(t, { pve = 9, ...options } = {}) {
  return new Lab(t, await startSandbox(t, { pve, ...options }), [...GUIDE, ...AGENT[pve]]).prepare();
}
