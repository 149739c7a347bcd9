import assert from 'node:assert/strict';
import { test } from 'node:test';
import { GROUND, newProject, task } from '../support/project.ts';

const API = {
  port: 443,
  allowed_cidrs: ['198.18.0.0/24', '198.18.1.7'],
  idle_timeout: 3600,
  monitor: {},
  members: ['192.0.2.12', '192.0.2.11'],
  member_port: 6443,
};

const balancing = (...listeners) => [
  ...GROUND,
  task('load-balancer', { name: 'lb', subnet: 'sub', listeners }),
  { prune: {} },
];

export function loadBalancerScenarios() {
  test('a load balancer is finished after a kill, waited for when busy, repaired and pruned', async (t) => {
    const project = await newProject(t);
    const octavia = (...args) => project.call('load-balancer', ...args);
    project.play(balancing(API, { port: 80, protocol: 'HTTP' }));
    await project.killAfter(({ method, path }) => method === 'POST' && path.endsWith('/loadbalancers'));
    await project.killAfter(({ method, path }) => method === 'POST' && path.endsWith('/listeners'));
    const parts = [
      'create @: listener TCP:443 pool',
      'update @: listener TCP:443 monitor',
      'update @: listener TCP:443 members',
    ];
    const named = (changes) => changes.map((change) => change.replace('@', 'load balancer lb'));
    await project.converge(named([...parts, 'create @: listener HTTP:80']));
    const { id } = await project.one('loadbalancers', 'lb');
    const [listener] = (await octavia('GET', '/listeners?protocol_port=443')).listeners;
    const membersPath = `/pools/${listener.default_pool_id}/members`;
    const { members } = await octavia('GET', membersPath);
    assert.deepEqual(members.map((one) => `${one.address}:${one.protocol_port}`).sort(), [
      '192.0.2.11:6443',
      '192.0.2.12:6443',
    ]);
    assert.equal(listener.timeout_member_data, 3_600_000);

    await octavia('PUT', `/listeners/${listener.id}`, { listener: { allowed_cidrs: [] } });
    await project.untilIdle('lb');
    project.play(
      balancing({ ...API, method: 'LEAST_CONNECTIONS', monitor: { delay: 7 }, members: ['192.0.2.11', '192.0.2.13'] }),
    );
    // Someone else's change gets in just before ours, until ours has been turned away once.
    project.tap.before = async ({ method }) => {
      if (method === 'GET' || project.tap.calls.some(({ status }) => status === 409)) return;
      await octavia('PUT', `/loadbalancers/${id}`, { loadbalancer: { description: 'busy' } });
    };
    const fields = ['allowed_cidrs', 'method', 'monitor', 'members'].map(
      (field) => `update @: listener TCP:443 ${field}`,
    );
    const held = await project.run(3);
    project.tap.before = undefined;
    assert.ok(held.calls.some(({ status, answer }) => status === 409 && answer.includes('immutable')));
    assert.deepEqual(held.summary.sort(), named(['delete @: listener HTTP:80', ...fields]).sort());
    await project.converge(named(['delete @: listener HTTP:80']), '--allow', 'restart');
    assert.equal((await octavia('GET', '/pools')).pools.length, 1);
    const kept = ({ address }) => address === '192.0.2.11';
    assert.equal((await octavia('GET', membersPath)).members.find(kept).id, members.find(kept).id);

    project.play([task('load-balancer', { name: 'other', subnet: 'sub', provider: 'ovn' })]);
    assert.match((await project.run(2, '--check')).error, /no load balancer provider ovn It has amphora/);
    project.play([
      GROUND[0],
      { prune: { tasks: ['network', 'subnet', 'load-balancer'].map((kind) => `openstack.ensure-${kind}`) } },
    ]);
    await project.converge(['delete load balancer lb', 'delete subnet sub'], '--allow', 'destroy');
  });
}
