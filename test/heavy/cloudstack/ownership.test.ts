import assert from 'node:assert/strict';
import { test } from 'node:test';
import { group, instance, KEY, keypair, OTHER_KEY, SSH, stack, startLab, told } from '../../cloudstack/lab.ts';

test("someone else's things of the same names are untouched until they are adopted", async (t) => {
  const lab = await startLab(t);
  await lab.api('registerSSHKeyPair', { name: 'lab', publickey: OTHER_KEY });
  await lab.api('createSecurityGroup', { name: 'Lab' });
  const { id } = await lab.deploy('Web1');
  // As a copy of one of ours would have it.
  await lab.api('createTags', { resourcetype: 'UserVm', resourceids: id, tags: [{ key: 'ichor-lab', value: 'old' }] });

  const tasks = [keypair(), group(), instance()];
  const { recap, tasks: events } = await lab.readOnly(() => lab.run(tasks, [], 3));
  assert.equal(recap.held, 3);
  assert.deepEqual(
    [events[0].result.name, events[1].result.name, events[2].result.address],
    Array(3).fill('(known after apply)'),
  );
  assert.deepEqual((await lab.readOnly(() => lab.destroy([...tasks, { prune: {} }]))).changes, []);

  await lab.converge(tasks, ['--allow', 'adopt,destroy']);
  assert.equal((await lab.vm('Web1')).id, id);
  lab.vars.cluster_name = 'other';
  for (const task of [group(), instance()]) {
    assert.match(await lab.refused([task], ['--allow', 'adopt']), /belongs to another cluster: it is marked ichor-lab/);
  }
  lab.vars.cluster_name = 'lab';
  await lab.destroy(tasks);
  assert.deepEqual(await lab.everything(), ['default']);
});

test('of two instances of one name the marked one is meant, and else neither', async (t) => {
  const lab = await startLab(t);
  const elsewhere = { zone: 'zone-2', networkids: (await lab.named('listNetworks', 'private')).id };
  await lab.run([instance()]);
  const stranger = await lab.deploy('web1', elsewhere);
  assert.deepEqual((await lab.run([instance()])).changes, []);
  await lab.destroy([instance()]);
  assert.deepEqual(await lab.list('listVirtualMachines'), [stranger]);

  const second = await lab.deploy('web1');
  const error = await lab.refused([instance()], ['--allow', 'adopt']);
  assert.match(error, new RegExp(`2 instances are called web1: ${stranger.id} in zone-2, ${second.id} in zone-1`));
});

test('prune removes only what is marked and no longer named, and machines only by name', async (t) => {
  const lab = await startLab(t);
  await lab.deploy('stranger');
  const extras = [
    group({ name: 'web', rules: [] }),
    group({ name: 'db', rules: [{ ports: 5432, groups: ['web', 'db'] }] }),
    instance({ name: 'db1', security_groups: 'db' }),
  ];
  await lab.run([...stack(), ...extras]);
  const tasks = [...stack(), { prune: {} }];
  await lab.readOnly(() => lab.run(tasks, ['--allow', 'destroy'], 3));
  const { changes } = await lab.converge(tasks, ['--allow', 'destroy,destroy=db1']);
  assert.deepEqual(told(changes), ['delete instance db1', 'delete security group db', 'delete security group web']);
  assert.deepEqual(await lab.everything(), ['stranger', 'web1', 'default', 'lab', 'lab']);
});

test('what a stranger uses outlasts destroy, and cannot be declared absent', async (t) => {
  const lab = await startLab(t);
  await lab.run(stack());
  await lab.deploy('stranger', { keypair: 'lab', securitygroupids: (await lab.group()).id });
  const { changes, output } = await lab.destroy(stack());
  assert.deepEqual(told(changes), ['delete instance web1']);
  assert.match(output, /Keeping keypair lab, which is still used by instance stranger/);
  const absent = { state: 'absent' };
  for (const task of [keypair(absent), group(absent)]) {
    assert.match(await lab.refused([task], ['--allow', 'destroy']), /still used by instance stranger/);
  }

  const tasks = [
    instance({ name: 'stranger', ...absent }),
    group(absent),
    keypair({ public_key: undefined, ...absent }),
  ];
  await lab.readOnly(() => lab.run(tasks.slice(0, 1), ['--allow', 'destroy=stranger'], 3));
  await lab.readOnly(() => lab.run(tasks.slice(0, 1), ['--allow', 'adopt'], 3));
  await lab.run(tasks, ['--allow', 'adopt,destroy,destroy=stranger']);
  assert.deepEqual(await lab.everything(), ['default']);
});

test('every kind of rule settles, and new rules come before old ones go', async (t) => {
  const lab = await startLab(t);
  const rules = [
    { ports: [22, '8000-8080'], cidrs: ['192.0.2.7', '198.18.0.0/15', '2001:DB8:0::/48'] },
    { protocol: 'udp', cidrs: '192.0.2.0/24', groups: ['Lab', 'default'] },
    { protocol: 'icmp', cidrs: '192.0.2.0/24' },
    { protocol: 'icmp', icmp_type: 0, icmp_code: 0, cidrs: '192.0.2.0/24' },
    { direction: 'egress', protocol: 'any', cidrs: '0.0.0.0/0' },
  ];
  const description = "Ops & co's ~lab (é) 100%";
  await lab.converge([group({ rules, description })]);
  const made = await lab.group();
  assert.deepEqual([made.ingressrule.length, made.egressrule.length], [11, 1]);
  assert.equal(made.description, `${description} [ichor-lab]`);
  assert.deepEqual((await lab.run([group({ rules: undefined })])).changes, []);

  const mark = lab.sandbox.mark();
  await lab.run([group({ rules: [SSH] })]);
  assert.deepEqual(
    [...new Set(lab.writes(mark))],
    ['authorizeSecurityGroupIngress', 'revokeSecurityGroupIngress', 'revokeSecurityGroupEgress'],
  );
  assert.equal((await lab.group()).ingressrule.length, 1);
});

test('a key under another name, a missing peer and a cloud without groups are refused', async (t) => {
  const lab = await startLab(t);
  await lab.api('registerSSHKeyPair', { name: 'laptop', publickey: `${KEY} me@laptop` });
  assert.match(await lab.refused([keypair()], ['--check']), /registered as "laptop"/);
  assert.match(await lab.refused([group({ rules: [{ ports: 22, groups: 'web' }] })]), /no security group "web"/);
  await lab.settings({ securityGroups: false });
  assert.match(await lab.refused([group()], ['--check']), /no zone with security groups/);

  const mistakes = [
    group({ rules: [{ protocol: 'icmp', icmp_type: 8, cidrs: '192.0.2.0/24' }] }),
    keypair({ public_key: '~/.ssh/id_ed25519.pub' }),
    instance({ name: 'web_1' }),
  ];
  const { output } = await lab.run(mistakes, [], 1);
  for (const message of [/needs icmp_code/, /\.pub file/, /letters, digits and hyphens/]) assert.match(output, message);
});
