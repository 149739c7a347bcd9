// `talosctl upgrade-k8s` does its work in the client, against far more of Kubernetes than the sandbox has. So in the
// sandbox a script stands in for that one command, and has the guests do what it would have done.
import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseAllDocuments } from 'yaml';
import * as z from 'zod';
import { renderComponents, restartComponents } from './components.ts';
import { minorOf } from './config.ts';
import { registrationOf, servesKubernetes, versionOf } from './kubelet.ts';
import { syncManifests } from './manifests.ts';
import type { TalosNode, TalosSystem } from './node.ts';
import { incompatibility } from './validate.ts';

const STAND_IN = `// Stands in for "talosctl upgrade-k8s" in the sandbox. Arguments: the real talosctl, then its arguments.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { parseArgs } from 'node:util';

const fail = (message) => {
  console.error(message);
  process.exit(1);
};
const [talosctl, ...args] = process.argv.slice(2);
// The real command judges the flags, and the real client proves the credentials and the way to the node.
const usage = spawnSync(talosctl, [...args, '--help'], { encoding: 'utf8' });
if (usage.status !== 0) fail(usage.stderr);
const connection = { talosconfig: {}, context: {}, endpoints: { short: 'e' }, nodes: { short: 'n' } };
const images = args.flatMap((word) => /^--([a-z-]+-image)/.exec(word)?.[1] ?? []).map((name) => [name, {}]);
const strings = [...Object.entries({ ...connection, to: {}, from: {} }), ...images].map(([name, more]) => [name, { type: 'string', ...more }]);
const { values } = parseArgs({ args, strict: false, options: Object.fromEntries(strings) });
const flags = Object.keys(connection).flatMap((name) => (values[name] ? ['--' + name, values[name]] : []));
const probe = spawnSync(talosctl, [...flags, 'read', '/proc/sys/kernel/random/boot_id'], { encoding: 'utf8' });
if (probe.status !== 0) fail(probe.stderr);

const { control } = JSON.parse(readFileSync(new URL('sandbox.json', import.meta.url), 'utf8'));
const dryRun = ![undefined, 'false'].includes(values['dry-run']);
const prunes = usage.stdout.includes('--manifests-no-prune') && !args.includes('--manifests-no-prune');
request(control + '/talos/upgrade-k8s', { method: 'POST' }, async (response) => {
  const reply = JSON.parse(await text(response));
  if (response.statusCode !== 200) fail(reply.error);
  console.log(reply.join('\\n'));
})
  .on('error', (error) => fail(error.message))
  .end(JSON.stringify({ ...values, bootId: probe.stdout.trim(), dryRun, prunes }));
`;

const version = z
  .string()
  .regex(/^v?\d+\.\d+\.\d+$/)
  .transform((given) => given.replace(/^v?/, 'v'));
const repository = (name: string) => z.string().default(`registry.k8s.io/kube-${name}`);
const requestSchema = z.object({
  bootId: z.string(),
  to: version,
  from: version.optional(),
  dryRun: z.boolean(),
  /** Whether the client is one that deletes what has left the manifests, and was not told to keep it. */
  prunes: z.boolean().default(false),
  'apiserver-image': repository('apiserver'),
  'controller-manager-image': repository('controller-manager'),
  'scheduler-image': repository('scheduler'),
  'proxy-image': repository('proxy'),
  'kubelet-image': z.string().default('ghcr.io/siderolabs/kubelet'),
});
type Request = z.output<typeof requestSchema>;

function nodesOf(entry: TalosNode): TalosNode[] {
  if (!entry.isControlPlane) throw new Error('kubeconfig is only available on control plane nodes');
  const cluster = servesKubernetes(entry) && registrationOf(entry)?.cluster;
  if (!cluster) throw new Error('error detecting the lowest Kubernetes version: the Kubernetes API does not answer');
  return cluster.data.nodes.map(({ kubelet }) => {
    const node = entry.talos.configured().find((each) => each.isUp && each.memory.bootId === kubelet.bootId);
    if (!node) throw new Error(`error getting version of node ${kubelet.address}: connection refused`);
    return node;
  });
}

/** The repositories come from the flags, so a mirror that they do not name is lost. */
function setImages(node: TalosNode, request: Request): void {
  const documents = parseAllDocuments(node.settings.text);
  const main = documents.find((document) => document.has('machine'));
  const set = (path: string[], name: string) => main?.setIn([...path, 'image'], `${name}:${request.to}`);
  set(['machine', 'kubelet'], request['kubelet-image']);
  if (node.isControlPlane) {
    set(['cluster', 'apiServer'], request['apiserver-image']);
    set(['cluster', 'controllerManager'], request['controller-manager-image']);
    set(['cluster', 'scheduler'], request['scheduler-image']);
    set(['cluster', 'proxy'], request['proxy-image']);
  }
  const config = documents.map((document) => document.toString({ indent: 4, lineWidth: 0 })).join('');
  node.remember({ config });
  node.write('talos.config', config);
  // The command waits for each component.
  renderComponents(node);
  restartComponents(node, 0);
}

function upgrade(entry: TalosNode, request: Request): string[] {
  const { to, from, dryRun } = request;
  const nodes = nodesOf(entry);
  const controlPlanes = nodes.filter(({ isControlPlane }) => isControlPlane);
  const running = controlPlanes.map((node) => versionOf(node, node.settings.cluster.apiServer.image));
  const lowest = from ?? running.sort((a, b) => a.localeCompare(b, 'en', { numeric: true }))[0] ?? to;
  if (![0, 1].includes(minorOf(to) - minorOf(lowest))) {
    throw new Error(
      `unsupported upgrade path 1.${minorOf(lowest)}->1.${minorOf(to)} (from "${lowest.slice(1)}" to "${to.slice(1)}")`,
    );
  }
  for (const node of nodes) {
    const problem = incompatibility(to, node.memory.image.version);
    if (problem) throw new Error(`compatibility check failed on node "${node.address}": ${problem}`);
  }
  const lines = [`automatically detected the lowest Kubernetes version ${lowest.slice(1)}`];
  if (dryRun) return [...lines, '> skipped in dry-run'];
  for (const node of nodes) setImages(node, request);
  syncManifests(entry, request.prunes && nodes.every(({ minor }) => minor >= 13));
  entry.record('upgrade-k8s', { from: lowest, to });
  entry.talos.refresh();
  return [...lines, ...nodes.map(({ address }) => `< "${address}": successfully updated (simulated)`)];
}

export function serveKubernetesUpgrades(talos: TalosSystem): void {
  const { core } = talos.platform;
  const quoted = (word: string): string => `'${word.replaceAll("'", `'\\''`)}'`;
  const wrapper = resolve(join(core.directory, 'upgrade-k8s'));
  writeFileSync(`${wrapper}.mjs`, STAND_IN);
  writeFileSync(wrapper, `#!/bin/sh\nexec ${quoted(process.execPath)} ${quoted(`${wrapper}.mjs`)} "$@"\n`, {
    mode: 0o700,
  });
  core.announce({ env: { ICHOR_TALOSCTL_WRAPPER: wrapper } });

  core.control.post('/talos/upgrade-k8s', requestSchema, async (request) => {
    const entry = talos.configured().find(({ memory }) => memory.bootId === request.bootId);
    if (!entry) throw new Error('the node went away');
    const call = { service: 'talos', method: 'UpgradeKubernetes', path: entry.address, write: !request.dryRun };
    const outcome = await core.calls.serve(call, () => upgrade(entry, request));
    if (outcome.kind === 'done') return outcome.value;
    throw new Error(outcome.kind === 'drop' ? 'connection reset by peer' : (outcome.message ?? 'injected fault'));
  });
}
