// What every implementation of TalosApi must do, against the sandbox's nodes.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { EXTENSIONS, startLab, vm, WITH_AGENT } from '../sandbox/guests/lab.ts';
import { clientOf, config, folder, OS_DISK, server } from '../sandbox/talos/talosctl.ts';
import { atEnd, thisFile } from '../support/cleanup.ts';
import { expectExit, ichor, scratch } from '../support/ichor.ts';

const talosconfig = join(folder, 'talosconfig');

/** A task of the test's own, since an implementation needs a run's context. It gives each read's value or failure. */
const askTask = (implementation) => `
  import { defineAction, z } from 'ichor';
  import { open } from ${JSON.stringify(implementation)};

  export default defineAction({
    name: 'ask',
    summary: 'Reads Talos nodes.',
    params: z.any(),
    async run({ reads }, ctx) {
      const ask = async ({ read, through, address, talosconfig }) => {
        const api = await open(ctx, { at: { address: through ?? address }, talosconfig });
        const value = await (through ? api.forwardTo(address) : api)[read]();
        // Keys are kept out of a run's output, so only the part that shows what it is comes back.
        if (read === 'issueKubeconfig') return value.replace(/(?<=-data: ).*/g, 'x');
        return read === 'config' ? value.hostname : (value ?? null);
      };
      const failed = (error) => ({ failure: error.failure ?? error.stack });
      return { answers: await Promise.all(reads.map((read) => ask(read).catch(failed))) };
    },
  });`;

/** `implementation` is the path of a module that exports `open(ctx, route)`, which gives a TalosApi. */
export async function testTalosApi(implementation) {
  const lab = await startLab();
  atEnd(thisFile, () => lab.close());
  const fresh = await lab.boot(vm('fresh', { nics: [{ mac: 'BC:24:11:AB:CD:EF' }] }));
  const first = await lab.boot(server('cp1', '198.18.0.11', config('controlplane', 'cp1')), 'up');

  async function ask(...reads) {
    const cwd = scratch({
      'tasks/ask.js': askTask(implementation),
      'play.yaml': [{ hosts: 'localhost', vars: { guest_proxy: lab.proxy }, tasks: [{ ask: { reads } }] }],
    });
    return expectExit(await ichor(['run', 'play.yaml', '--json'], { cwd }), 0).tasks.at(-1).result.answers;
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
      hostname: 'cp1',
      version: 'v1.12.1',
      platform: 'openstack',
      bootId,
      hasEtcdData: true,
      etcdIsHealthy: true,
    };
    const [peer, members, extensions, kubeconfig, ...answers] = await ask(
      ...on({ address: second, through: first, talosconfig }, 'hostname'),
      ...on(ours, 'etcdMembers', 'extensions', 'issueKubeconfig', ...Object.keys(plain)),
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
  });
}
