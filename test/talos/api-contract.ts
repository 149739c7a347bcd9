// What each way of reading a node must do, against the sandbox's nodes.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { EXTENSIONS, medium, startLab, vm, WITH_AGENT } from '../sandbox/guests/lab.ts';
import { clientOf, config, folder, OS_DISK, server } from '../sandbox/talos/talosctl.ts';
import { atEnd, thisFile } from '../support/cleanup.ts';
import { expectExit, ichor, ROOT, scratch } from '../support/ichor.ts';

const talosconfig = join(folder, 'talosconfig');

const source = (file) => JSON.stringify(join(ROOT, 'lib/clients/talos', file));

/** A task of the test's own, since an implementation needs a run's context. It gives each read's value or failure. */
const ASK_TASK = `
  import { defineAction, z } from 'ichor';
  import { parseTalosconfig } from ${source('credentials.ts')};
  import { NodeReader } from ${source('reader.ts')};
  import { openTalosctl } from ${source('talosctl.ts')};

  export default defineAction({
    name: 'ask',
    summary: 'Reads Talos nodes.',
    params: z.any(),
    async run({ reads }, ctx) {
      const ask = async ({ read, through, address, talosconfig }) => {
        const login = talosconfig && parseTalosconfig(ctx, ctx.readText(talosconfig));
        const api = new NodeReader(await openTalosctl(ctx, 'v1.12.1'), { address: through ?? address }, login);
        const value = await (through ? api.forwardTo(address) : api)[read]();
        // Keys are kept out of a run's output, so only the part that shows what it is comes back.
        if (read === 'issueKubeconfig') return value.replace(/(?<=-data: ).*/g, 'x');
        if (read === 'manifests') return Object.fromEntries(value);
        return /config$/i.test(read) ? value.hostname : (value ?? null);
      };
      const failed = (error) => ({ failure: error.failure ?? error.stack, ...(/clock/.test(error.reason) && { clock: error.reason }) });
      return { answers: await Promise.all(reads.map((read) => ask(read).catch(failed))) };
    },
  });`;

/** `way` is a value of `talos_reads`. */
export async function testTalosApi(way) {
  const lab = await startLab();
  atEnd(thisFile, () => lab.close());
  const fresh = await lab.boot(vm('fresh', { nics: [{ mac: 'BC:24:11:AB:CD:EF' }] }));
  const first = await lab.boot(server('cp1', '198.18.0.11', config('controlplane', 'cp1')), 'up');

  async function ask(...reads) {
    const cwd = scratch({
      'tasks/ask.js': ASK_TASK,
      'play.yaml': [
        { hosts: 'localhost', vars: { guest_proxy: lab.proxy, talos_reads: way }, tasks: [{ ask: { reads } }] },
      ],
    });
    const { tasks, events } = expectExit(await ichor(['run', 'play.yaml', '--json', '-vv'], { cwd }), 0);
    const direct = events.some(({ event, kind }) => event === 'call' && kind === 'talos');
    assert.equal(direct, way === 'grpc');
    return tasks.at(-1).result.answers;
  }
  const on = (route, ...reads) => reads.map((read) => ({ ...route, read }));
  const ours = { address: first, talosconfig };

  test('a node in maintenance shows its hardware without credentials, and is not ready', async () => {
    const reads = on({ address: fresh }, 'status', 'disks', 'macs', 'schematic', 'config');
    const [status, disks, macs, schematic, config] = await ask(...reads);
    assert.deepEqual(status, { stage: 'maintenance', ready: false, unmet: [] });
    assert.ok(disks.some(({ symlinks, cdrom }) => symlinks?.includes(OS_DISK) && !cdrom));
    assert.ok(disks.some(({ cdrom }) => cdrom));
    assert.ok(macs.includes('bc:24:11:ab:cd:ef'));
    assert.deepEqual([schematic, config], [WITH_AGENT, { failure: 'refused' }]);
  });

  test('each failure that a caller acts on has its kind', async () => {
    await lab.control('/guests/forward', { address: '198.18.0.99', port: 50_000, targets: [first] });
    const [silent, unconfigured, misnamed, anonymous] = await ask(
      ...on({ address: '198.18.0.250', talosconfig }, 'status'),
      ...on({ address: fresh, talosconfig }, 'status'),
      ...on({ address: '198.18.0.99', talosconfig }, 'status'),
      ...on({ address: first }, 'status'),
    );
    assert.deepEqual(
      [silent.failure, unconfigured.failure, misnamed.failure],
      ['unreachable', 'untrusted', 'certificate-name'],
    );
    // The node may hang up before its reason has been read.
    assert.match(anonymous.failure, /^(certificate-required|dropped)$/);
  });

  test('before the bootstrap a control plane has no etcd data, and no etcd to ask', async () => {
    const [status, hasData, health, members] = await ask(
      ...on(ours, 'status', 'hasEtcdData', 'etcdIsHealthy', 'etcdMembers'),
    );
    assert.deepEqual([status.stage, status.ready, status.unmet.length > 0], ['booting', false, true]);
    assert.deepEqual([hasData, health], [false, { failure: 'refused' }]);
    assert.match(members.failure, /^(unreachable|refused)$/);
  });

  test('a running control plane tells of itself and of etcd, and forwards to a peer', async () => {
    await clientOf(lab).ok(first, 'bootstrap');
    const second = await lab.boot(server('cp2', '198.18.0.12', config('controlplane', 'cp2')), 'up');
    const [{ bootId }] = await Promise.all(
      ['cp1', 'cp2'].map((name) => lab.reaches(name, { stage: 'running', ready: true })),
    );
    const plain = {
      status: { stage: 'running', ready: true, unmet: [] },
      config: 'cp1',
      savedConfig: 'cp1',
      secureBoot: false,
      addresses: [first, '127.0.0.1'],
      hostname: 'cp1',
      version: 'v1.12.1',
      platform: 'openstack',
      bootId,
      hasEtcdData: true,
      etcdIsHealthy: true,
    };
    const [peer, members, extensions, kubeconfig, manifests, components, ...answers] = await ask(
      ...on({ address: second, through: first, talosconfig }, 'hostname'),
      ...on(ours, 'etcdMembers', 'extensions', 'issueKubeconfig', 'manifests', 'components', ...Object.keys(plain)),
    );
    assert.deepEqual([peer, ...answers], ['cp2', ...Object.values(plain)]);
    assert.deepEqual(
      members
        .map(({ id, hostname, address, learner }) => [hostname, address, learner, /^[\da-f]{16}$/.test(id)])
        .sort(),
      [
        ['cp1', first, false, true],
        ['cp2', second, false, true],
      ],
    );
    assert.deepEqual(extensions.map(({ name }) => name).sort(), [...EXTENSIONS, 'schematic'].sort());
    assert.equal(parse(kubeconfig).kind, 'Config');
    assert.equal(manifests['10-kube-proxy'][0].metadata.name, 'kube-proxy');
    assert.deepEqual(
      components.map(({ name, healthy, outdated }) => [name, healthy, outdated]),
      ['kubelet', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'].map((name) => [name, true, false]),
    );
  });

  test('a config of several documents is read from Talos 1.11, which does not quote it', async () => {
    const userData = config('controlplane', 'unused', (main, others) => {
      others.splice(0, 1, { kind: 'KmsgLogConfig', name: 'log', url: 'udp://198.18.0.2:514' });
      main.machine.network = { hostname: 'older' };
    });
    const drives = [{ slot: 'virtio0', medium: medium({ form: 'disk', platform: 'openstack', version: 'v1.11.6' }) }];
    const address = await lab.boot(server('older', '198.18.0.21', userData, { drives }), 'up');
    assert.deepEqual(await ask(...on({ address, talosconfig }, 'version', 'config')), ['v1.11.6', 'older']);
  });

  test('a certificate from a clock that is seconds ahead is waited for, and lasting skew is named', async () => {
    await lab.control('/talos/clock-lead', { guest: 'cp1', seconds: 3 });
    await lab.control('/talos/clock-lead', { guest: 'cp2', seconds: 3600 });
    const [near, far] = await ask(...on(ours, 'hostname'), ...on({ address: '198.18.0.12', talosconfig }, 'hostname'));
    assert.deepEqual([near, far.failure], ['cp1', 'certificate-dates']);
    assert.match(far.clock, /clock is at least 3[56]\d\d s ahead/);
  });
}
