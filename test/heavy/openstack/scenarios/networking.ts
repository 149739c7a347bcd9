import assert from 'node:assert/strict';
import { test } from 'node:test';
import { GROUND, newProject, task } from '../support/project.ts';

const RULES = [
  { ports: [22, '1-65535'], cidrs: ['198.18.0.0/24', '2001:db8::/32'] },
  { protocol: 'udp', ports: 53, cidrs: '0.0.0.0/0' },
  { protocol: 'icmp', icmp_type: 8, cidrs: ['198.18.0.7', '::/0'] },
  { protocol: 'any', groups: ['nodes', 'peers'] },
];

const PORT_B = [
  task('port', { name: 'b', subnet: 'sub' }),
  task('floating-ip', { name: 'b', network: 'public', port: 'b' }),
];

const networking = (more = []) => [
  task('network', { name: 'net', mtu: 1400 }),
  task('subnet', { name: 'sub', network: 'net', cidr: '192.0.2.0/24', nameservers: ['198.18.0.53', '198.18.0.1'] }),
  task('router', { name: 'out', external_network: 'public', subnets: 'sub' }),
  task('security-group', { name: 'peers' }),
  task('security-group', { name: 'nodes', rules: RULES }),
  task('port', {
    name: 'a & "ü"',
    subnet: 'sub',
    address: '192.0.2.9',
    security_groups: 'nodes',
    allowed_addresses: '192.0.2.10',
  }),
  task('floating-ip', { name: 'a', network: 'public', port: 'a & "ü"' }),
  ...more,
  { prune: {} },
];

export function networkScenarios() {
  test('network resources are made, repaired, pruned and destroyed', async (t) => {
    const project = await newProject(t);
    const kinds = ['network net', 'subnet sub', 'router out', 'security group peers', 'security group nodes'];
    const made = [...kinds, 'port a & "ü"', 'floating IP a', 'port b', 'floating IP b'];
    project.play(networking(PORT_B));
    await project.converge(made.map((resource) => `create ${resource}`));
    const [net, sub, router, group, port, ip] = await Promise.all(
      Object.entries({
        networks: 'net',
        subnets: 'sub',
        routers: 'out',
        'security-groups': 'nodes',
        ports: 'a & "ü"',
        floatingips: 'a',
      }).map(([kind, name]) => project.one(kind, name)),
    );
    for (const { tags } of [net, sub, router, group, port, ip]) assert.deepEqual(tags, ['ichor-demo']);
    assert.equal(group.security_group_rules.length, 11);
    assert.deepEqual([ip.port_id, ip.fixed_ip_address], [port.id, '192.0.2.9']);

    const put = (path, body) => project.call('network', 'PUT', path, body);
    await put(`/networks/${net.id}`, { network: { mtu: 1300, description: 'mine' } });
    await put(`/subnets/${sub.id}`, { subnet: { dns_nameservers: ['198.18.0.1', '198.18.0.53'] } });
    await put(`/ports/${port.id}`, { port: { security_groups: [], allowed_address_pairs: [] } });
    await put(`/floatingips/${ip.id}`, { floatingip: { port_id: null } });
    const dns = group.security_group_rules.find(({ protocol }) => protocol === 'udp');
    const ping = group.security_group_rules.find(({ protocol }) => protocol === 'icmp');
    for (const { id } of [dns, ping]) await project.call('network', 'DELETE', `/security-group-rules/${id}`);
    const rule = { security_group_id: group.id, direction: 'ingress' };
    // The same rule in other words is no drift.
    await project.make('security-group-rule', { ...rule, protocol: 17, port_range_min: 53, port_range_max: 53 });
    await project.make('security-group-rule', { ...rule, protocol: 'tcp', port_range_min: 23, port_range_max: 23 });
    await project.converge([
      'update network net: owner',
      'update network net: mtu',
      'update subnet sub: nameservers',
      'create security group nodes: rule ingress icmp type 8 from 198.18.0.7/32',
      'delete security group nodes: rule ingress tcp 23 from 0.0.0.0/0',
      'create port a & "ü": security_groups',
      'update port a & "ü": allowed_addresses',
      'update floating IP a: port',
    ]);
    assert.equal((await project.one('networks', 'net')).description, 'mine [ichor-demo]');

    project.play(networking());
    assert.deepEqual((await project.run(3)).writes, []);
    await project.converge(['delete floating IP b', 'delete port b'], '--allow', 'destroy');

    const removals = made.slice(0, -2).map((resource) => `delete ${resource}`);
    assert.deepEqual((await project.destroy(0, '--check')).summary, removals.toReversed());
    assert.deepEqual((await project.destroy()).summary, removals.toReversed());
    for (const kind of ['networks', 'routers', 'ports', 'floatingips']) assert.deepEqual(await project.list(kind), []);
    assert.deepEqual((await project.destroy()).writes, []);
  });

  test('what cuts traffic is held, what is fixed is refused, and what others use stays', async (t) => {
    const project = await newProject(t);
    const router = (fields) => task('router', { name: 'out', external_network: 'public', subnets: ['sub'], ...fields });
    project.play([...GROUND, router()]);
    await project.run();

    project.play([...GROUND, router({ external_network: null, subnets: [] })]);
    assert.deepEqual((await project.run(3)).writes, []);
    await project.run(0, '--allow', 'restart');
    assert.deepEqual(await project.list('ports'), []);
    project.play([task('subnet', { name: 'sub', network: 'net', cidr: '198.18.0.0/24' })]);
    assert.match(
      (await project.run(2, '--check')).error,
      /cannot change its cidr from 192.0.2.0\/24 to 198.18.0.0\/24/,
    );
    project.play([router({ external_network: 'pubic' })]);
    assert.match((await project.run(2, '--check')).error, /has no network pubic did you mean public/);

    project.play([...GROUND, router()]);
    assert.deepEqual((await project.run()).summary, [
      'update router out: external_network',
      'create router out: subnets',
    ]);
    await project.make('port', { name: 'theirs', network_id: (await project.one('networks', 'net')).id });
    const kept = await project.destroy();
    assert.deepEqual(kept.writes, []);
    assert.match(kept.output, /Keeping router out, which is still used by port theirs/);
    project.play([task('network', { name: 'net', state: 'absent' })]);
    assert.match((await project.run(2, '--allow', 'destroy')).error, /network net is still used by port theirs/);
  });

  test('a network of the same name is untouched until it is adopted, and two are an error', async (t) => {
    const project = await newProject(t);
    const theirs = await project.make('network', { name: 'net', description: 'by hand' });
    project.play([...GROUND, { prune: {} }]);
    const held = await project.run(3);
    assert.deepEqual([held.writes, held.recap.held, held.recap.deferred], [[], 1, 1]);
    assert.deepEqual((await project.destroy()).writes, []);

    project.play([task('network', { name: 'net', state: 'absent' })]);
    assert.deepEqual((await project.run(3, '--allow', 'adopt')).writes, []);
    project.play([...GROUND, { prune: {} }]);

    const twin = await project.make('network', { name: 'net' });
    const refused = await project.run(2, '--allow', 'adopt');
    assert.match(refused.error, /more than one network is named net/);
    assert.ok([theirs, twin].every(({ id }) => refused.error.includes(id)) && refused.writes.length === 0);

    await project.call('network', 'DELETE', `/networks/${twin.id}`);
    await project.converge(['update network net: owner', 'create subnet sub'], '--allow', 'adopt');
    assert.equal((await project.one('subnets', 'sub')).network_id, theirs.id);
    assert.match((await project.run(2, '-e', 'cluster_name=other')).error, /belongs to another cluster/);
    assert.deepEqual((await project.destroy(0, '-e', 'cluster_name=other')).writes, []);
  });

  test('a run that is killed between making and tagging leaves no twin', async (t) => {
    const project = await newProject(t);
    project.play(networking());
    const kinds = ['networks', 'subnets', 'routers', 'security-groups', 'ports', 'floatingips'];
    for (const kind of kinds) {
      await project.killAfter(({ method, path }) => method === 'POST' && path.endsWith(`/${kind}`));
    }
    assert.deepEqual((await project.list('floatingips'))[0].tags, []);
    assert.deepEqual((await project.run()).summary, ['update floating IP a: owner']);
    const counts = await Promise.all(
      kinds.map(
        async (kind) => (await project.list(kind)).filter(({ description }) => description.includes('ichor')).length,
      ),
    );
    assert.deepEqual(counts, [1, 1, 1, 2, 1, 1]);
  });
}
