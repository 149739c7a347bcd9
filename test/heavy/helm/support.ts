import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expectExit, ROOT, scratch, writeFiles } from '../../support/ichor.ts';
import { programOnPath } from '../../support/programs.ts';
import { buildSite } from '../../support/site.ts';

export const ONE_NODE = { 'talos-01': { vmid: 100 } };

/** Runs a program as the cluster's administrator would, and gives its output. */
export async function asAdmin(site, program, ...args) {
  const env = { KUBECONFIG: join(site.secrets, 'kubeconfig'), https_proxy: site.sandbox.info.guest_proxy };
  site.home ??= scratch();
  return (await promisify(execFile)(programOnPath(program), args, { env: { ...env, HOME: site.home } })).stdout;
}

/** Such as `update ConfigMap a/b data.x`, for each change of a run. */
export const listed = (run) =>
  run.changes.map(({ action, resource, field }) => [action, resource, field].filter(Boolean).join(' '));

/** A one-node cluster with the real API behind it, and a project from which single tasks are run on it. */
export class Cluster {
  constructor(site, helm) {
    this.site = site;
    this.sandbox = site.sandbox;
    this.helmProgram = helm;
    this.cwd = site.cwd;
    cpSync(join(ROOT, 'test/heavy/helm/charts'), join(this.cwd, 'charts'), { recursive: true });
    for (const name of ['etcd', 'kube-apiserver']) programOnPath(name);
  }

  static async start(t, helm = 'helm') {
    return new Cluster(await buildSite(t, { controlplane: ONE_NODE }), helm);
  }

  argsFor(tasks, flags = [], command = 'run') {
    const vars = { cluster_name: 'homelab', helm_path: programOnPath(this.helmProgram) };
    writeFiles(this.cwd, { 'play.yaml': [{ hosts: 'localhost', vars, tasks: [tasks].flat() }] });
    return [command, 'play.yaml', ...flags];
  }

  async run(tasks, flags = [], code = 0) {
    return expectExit(await this.site.ichor(this.argsFor(tasks, flags)), code);
  }

  /** Asserts that a dry run writes nothing and lists what the run then does, and that nothing is left. Gives the run. */
  async converge(tasks, flags = []) {
    const dry = await this.run(tasks, ['--check']);
    assert.deepEqual(dry.writes, []);
    const run = await this.run(tasks, flags);
    assert.deepEqual(listed(run), listed(dry));
    await this.assertUnchanged(tasks);
    return run;
  }

  async assertUnchanged(tasks) {
    const run = await this.run(tasks);
    assert.deepEqual([run.changes, run.writes], [[], []]);
    return run;
  }

  kubectl(...args) {
    return asAdmin(this.site, 'kubectl', ...args);
  }

  helm(...args) {
    return asAdmin(this.site, this.helmProgram, ...args);
  }

  /** Gives undefined for what does not exist. */
  async get(namespace, object) {
    const text = await this.kubectl('get', '-n', namespace, object, '-o', 'json', '--ignore-not-found');
    return text ? JSON.parse(text) : undefined;
  }

  patch(namespace, object, patch) {
    return this.kubectl('patch', '-n', namespace, object, '--type=merge', '-p', JSON.stringify(patch));
  }
}
