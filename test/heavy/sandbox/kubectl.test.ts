import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startLab } from '../../sandbox/guests/lab.ts';
import { clientOf, file, startCluster } from '../../sandbox/talos/talosctl.ts';
import { atEnd } from '../../support/cleanup.ts';
import { programOnPath } from '../../support/programs.ts';

test("the real kubectl lists, drains and deletes the guests' nodes", async (t) => {
  const lab = await startLab();
  atEnd(t, () => lab.close());
  const talos = clientOf(lab);
  const [address] = await startCluster(lab, 2);
  const kubeconfig = file((await talos.ok(address, 'kubeconfig', '-')).stdout);
  const kubectl = (...args) => talos.run(['--kubeconfig', kubeconfig, ...args], programOnPath('kubectl'));
  assert.match((await kubectl('get', 'nodes')).stdout, /cp2 +Ready +control-plane +v1.34.1/);

  await lab.control('/kubernetes/evictions', { blocked: true });
  assert.match((await kubectl('drain', 'cp2', '--ignore-daemonsets', '--timeout=2s')).stderr, /disruption budget/);
  await lab.control('/kubernetes/evictions', { blocked: false });
  assert.match((await kubectl('drain', 'cp2', '--ignore-daemonsets')).stdout, /node\/cp2 drained/);
  assert.equal((await kubectl('delete', 'node', 'cp2')).ok, true);
  const left = (await lab.control('/kubernetes/nodes')).map(({ name, workloads }) => [name, workloads]);
  assert.deepEqual(left, [['cp1', 2]]);
});
