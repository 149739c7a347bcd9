import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { signedForm } from '../../lib/clients/cloudstack/sign.ts';
import { expectExit, scratch, writeFiles } from '../support/ichor.ts';
import { eventually, exchange, startSandbox } from '../support/sandbox.ts';

export const KEY = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMEEG2E7RhlVtYlntIxj7Gx1YxdPQ5V/mCXNWHnTViF1';
export const FINGERPRINT = 'bc:e3:48:ef:92:e5:c6:4d:36:7a:5a:93:3a:1d:47:8a';
export const OTHER_KEY = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPv/vj77/74++/++Pvv/vj77/74++/++Pvv/vj77/74+';
export const SSH = { ports: 22, cidrs: '192.0.2.0/24' };
export const SMALL = { zone: 'zone-1', offering: 'Small Instance', template: 'Ubuntu 24.04' };

export const keypair = (more) => ({ 'cloudstack.ensure-keypair': { name: 'lab', public_key: KEY, ...more } });
export const group = (more) => ({ 'cloudstack.ensure-security-group': { name: 'lab', rules: [SSH], ...more } });
export const instance = (more) => ({ 'cloudstack.ensure-instance': { name: 'web1', ...SMALL, ...more } });

/** One of each, tied together. */
export const stack = (more) => [keypair(), group(), instance({ keypair: 'lab', security_groups: 'lab', ...more })];

/** Changes in words, such as `update instance web1 offering`. */
export const told = (changes) =>
  changes.map(({ action, resource, field }) => [action, resource, field].filter(Boolean).join(' '));

/** A sandbox, a project that runs tasks against its CloudStack, and a second user of the same account. */
class Lab {
  cwd = scratch();
  vars = { cluster_name: 'lab' };

  constructor(sandbox) {
    this.sandbox = sandbox;
  }

  start(tasks, flags = [], command = 'run') {
    writeFiles(this.cwd, { 'play.yaml': [{ hosts: 'localhost', vars: this.vars, tasks }] });
    return this.sandbox.startRun([command, 'play.yaml', ...flags], { cwd: this.cwd });
  }

  async run(tasks, flags = [], code = 0) {
    return expectExit(await this.start(tasks, flags).done, code);
  }

  async destroy(tasks, flags = ['--allow', 'destroy'], code = 0) {
    return expectExit(await this.start(tasks, flags, 'destroy').done, code);
  }

  /** Runs something that must ask CloudStack for no change. */
  async readOnly(work) {
    const mark = this.sandbox.mark();
    const run = await work();
    assert.deepEqual(this.writes(mark), []);
    return run;
  }

  /** A dry run, which must list what the real run then does, and a third run, which must do nothing. */
  async converge(tasks, flags = []) {
    const planned = await this.readOnly(() => this.run(tasks, ['--check']));
    const run = await this.run(tasks, flags);
    assert.deepEqual(run.changes, planned.changes);
    assert.deepEqual((await this.readOnly(() => this.run(tasks))).changes, []);
    return run;
  }

  /** Gives the errors of a run that must fail before it changes anything. */
  async refused(tasks, flags = []) {
    return (await this.readOnly(() => this.run(tasks, flags, 2))).errors.join('\n');
  }

  writes(mark) {
    return this.sandbox.writes(mark).map(({ path }) => path);
  }

  /** What the operator has set. Whatever is left out goes back to its default. */
  settings(settings) {
    return this.sandbox.control('/cloudstack/settings', settings);
  }

  /** Gives the HTTP status and what is inside the envelope, and waits for no job. */
  async send(command, params = {}, secret = this.sandbox.info.cloudstack.secret_key) {
    const { url, api_key: apiKey, ca_file } = this.sandbox.info.cloudstack;
    const { status, body } = await exchange(url, {
      method: 'POST',
      ca: readFileSync(ca_file),
      agent: false,
      headers: { 'content-type': 'application/x-www-form-urlencoded', 'x-sandbox-direct': '1' },
      body: signedForm({ command, apiKey, response: 'json', ...params }, secret),
    });
    return { status, reply: Object.values(body)[0] };
  }

  /** Gives the result, of the job if there is one. Throws if the command or the job fails. */
  async api(command, params) {
    const { reply } = await this.send(command, params);
    const outcome = async () => (await this.send('queryAsyncJobResult', { jobid: reply.jobid })).reply.jobresult;
    const result = reply.jobid ? await eventually(outcome, command) : reply;
    if (result.errorcode) throw new Error(`${result.errorcode} ${result.errortext}`);
    return result;
  }

  async list(command, params) {
    return Object.values(await this.api(command, params)).find(Array.isArray) ?? [];
  }

  async named(command, name, params) {
    return (await this.list(command, params)).find((item) => item.name === name);
  }

  vm(name = 'web1') {
    return this.named('listVirtualMachines', name);
  }

  group(name = 'lab') {
    return this.named('listSecurityGroups', name);
  }

  /** The names of all instances, groups and keypairs. A new account has only the group `default`. */
  async everything(params) {
    const lists = ['listVirtualMachines', 'listSecurityGroups', 'listSSHKeyPairs'].map((each) =>
      this.list(each, params),
    );
    return (await Promise.all(lists)).flat().map(({ name }) => name);
  }

  /** Deploys an instance by hand. */
  async deploy(name, { zone = 'zone-1', ...params } = {}) {
    const { virtualmachine } = await this.api('deployVirtualMachine', {
      name,
      zoneid: (await this.named('listZones', zone)).id,
      serviceofferingid: (await this.named('listServiceOfferings', SMALL.offering)).id,
      templateid: (await this.named('listTemplates', SMALL.template, { templatefilter: 'executable' })).id,
      ...params,
    });
    return virtualmachine;
  }
}

export async function startLab(t, options) {
  return new Lab(await startSandbox(t, options));
}
