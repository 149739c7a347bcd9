import assert from 'node:assert/strict';
import { test } from 'node:test';
import { configText, parseConfig } from '../../tasks/kubernetes/k3s/config.ts';
import { K3S } from '../../tasks/kubernetes/k3s/k3s.ts';
import { kubeconfigChanges } from '../../tasks/kubernetes/k3s/kubeconfig.ts';
import { paramsOf } from '../../tasks/kubernetes/k3s/params.ts';
import { refuseBadStep } from '../../tasks/kubernetes/maintenance/version-step.ts';

const good = { name: 'a', version: 'v1.35.3+k3s1', servers: [{ name: 'a', address: '192.0.2.1' }] };

test('parameters that cannot work are refused with the reason', () => {
  const cases = [
    [{ version: 'v1.35.3+rke2r1' }, /must be a release of k3s/],
    [{ name: 'Node_1' }, /lower-case/],
    [{ servers: [...good.servers, ...good.servers] }, /names a server twice/],
    [{ config: { 'node-label': ['a=b'] } }, /use labels/],
    [{ config: { 'datastore-endpoint': 'postgres://db' } }, /is not supported/],
    [{ config: { 'write-kubeconfig-mode': 0o644 } }, /needs quotes/],
  ];
  for (const [given, reason] of cases) assert.throws(() => paramsOf(K3S).parse({ ...good, ...given }), reason);
});

test('versions are compared by number, with candidates before their release', () => {
  const steps = ['v1.34.9+k3s1', 'v1.34.10+k3s2', 'v1.34.10+k3s10', 'v1.35.0-rc1+k3s1', 'v1.35.0+k3s1'];
  for (const [index, later] of steps.slice(1).entries()) {
    refuseBadStep('k3s', 'a', steps[index], later);
    assert.throws(() => refuseBadStep('k3s', 'a', later, steps[index]), /downgrade/);
  }
});

test('text in config.yaml stays text', () => {
  const values = { mode: '0644', word: 'no', token: '1e10', 'kubelet-arg': ['a: b', '# c', 'd\ntoken: e'] };
  assert.deepEqual(parseConfig(configText('ichor-a', values)), { mark: 'ichor-a', values });
});

test('the kubeconfig is fetched again when it nears its end and the server has a newer one', () => {
  const lasting = (days) => ({ server: 'https://192.0.2.1:6443', port: 6443, expires: new Date(days * 86_400_000) });
  const fields = (stored, issued) =>
    kubeconfigChanges(paramsOf(K3S).parse(good), { stored: lasting(stored), issued: lasting(issued), now: 0 }).map(
      ({ field }) => field,
    );
  assert.deepEqual([fields(80, 365), fields(100, 365), fields(80, 80)], [['certificate'], [], []]);
});
