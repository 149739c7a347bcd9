import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { thisFile } from '../../support/cleanup.ts';
import { expectExit, scratch } from '../../support/ichor.ts';
import { buildSite, warningsOf } from '../../support/site.ts';

const document = (kind, fields) => ({ apiVersion: 'v1alpha1', kind, ...fields });
const entries = (...interfaces) => [{ machine: { network: { interfaces } } }];
const vlan = (address) => ({ vlanId: 7, addresses: [address] });
const METAL = { talos_image: { platform: 'metal' } };

const site = await buildSite(thisFile, {
  vars: { gateway: '198.18.0.1', cluster_vip: '198.18.0.10', talos_timeout: 40 },
  controlplane: {
    vlan: { ip: '198.18.0.11/24', talos_patches: entries({ interface: 'eth0', vlans: [vlan('198.19.7.11/24')] }) },
  },
  workers: {
    bridge: {
      ...METAL,
      ip: '198.18.0.21/24',
      talos_patches: entries({ interface: 'br0', bridge: { interfaces: ['ens18'] } }),
    },
    bond: {
      ...METAL,
      ip: '198.18.0.22/24',
      talos_patches: [document('BondConfig', { name: 'bond1', links: ['ens18'], bondMode: 'active-backup' })],
    },
    own: {
      ...METAL,
      ip: '198.18.0.23/24',
      talos_patches: [
        document('BridgeConfig', { name: 'br1', links: ['ens18'], addresses: [{ address: '198.18.0.23/24' }] }),
      ],
    },
    plain: { ip: '198.18.0.24/24' },
  },
});
const linksOf = async (name, of = site) => (await of.guest(name)).links.sort();

test('beside a VLAN, a bridge, a bond or documents of your own, each address is on one link', async () => {
  assert.deepEqual(await Promise.all(['vlan', 'bridge', 'bond', 'own'].map((name) => linksOf(name))), [
    ['eth0 198.18.0.10/32', 'eth0 198.18.0.11/24', 'eth0.7 198.19.7.11/24'],
    ['br0 198.18.0.21/24'],
    ['bond1 198.18.0.22/24'],
    ['br1 198.18.0.23/24'],
  ]);
  await site.assertUnchanged();
});

test('an address that cloud-init holds on the NIC is not put on a bridge too', async () => {
  site.workers.plain.talos_patches = entries({ interface: 'br0', bridge: { interfaces: ['eth0'] } });
  const run = expectExit(await site.run('--allow', 'restart'), 2);
  assert.match(run.errors[0], /from cloud-init on its NIC as well/);
  assert.deepEqual(run.writes, []);
  delete site.workers.plain.talos_patches;
});

test('a node that was built with its address on two links is left so, until talos_link names one', async () => {
  const file = join(scratch({ c: (await site.configOf('vlan')).replace('permanentAddr', 'hardwareAddr') }), 'c');
  await site.talosctl('vlan', 'apply-config', '-f', file);
  assert.ok((await linksOf('vlan')).includes('eth0.7 198.18.0.11/24'));
  const run = await site.converge();
  assert.deepEqual(run.changes, []);
  assert.match(warningsOf(run), /vlan may have its address on two links/);
  site.controlplane.vlan.talos_link = 'eth0';
  await site.converge('--allow', 'restart');
  assert.deepEqual(await linksOf('vlan'), ['eth0 198.18.0.10/32', 'eth0 198.18.0.11/24', 'eth0.7 198.19.7.11/24']);
});

test('a further NIC and an IPv6 address are added, and the Node keeps its address', async () => {
  const net1 = { bridge: 'vmbr0', mtu: 1400, ip: '192.0.2.24/24' };
  Object.assign(site.workers.plain, {
    talos_nics: { net1 },
    talos_ip6: '2001:db8::24/64',
    talos_gateway6: '2001:db8::1',
  });
  site.workers.own.talos_ip6 = '2001:DB8:0::24/64';
  assert.match(expectExit(await site.run(), 2).errors.join(), /talos_ip6 \S+ is also an address of/);
  delete site.workers.own.talos_ip6;

  assert.deepEqual(expectExit(await site.run('--check'), 0).writes, []);
  await site.converge('--allow', 'restart');
  assert.deepEqual(await linksOf('plain'), ['eth0 198.18.0.24/24', 'eth0 2001:db8::24/64', 'eth1 192.0.2.24/24']);
  assert.equal((await site.kubernetes('GET', '/api/v1/nodes/plain')).status.addresses[0].address, '198.18.0.24');
  await site.assertUnchanged();
});

test('a cluster with IPv6 alone is built', async (t) => {
  const vars = {
    gateway: '2001:db8::1',
    talos_pod_subnets: ['2001:db8:1::/56'],
    talos_service_subnets: ['2001:db8:2::/112'],
  };
  const six = await buildSite(t, {
    vars,
    controlplane: { one: { ip: '2001:db8::11/64' } },
    workers: { two: { ip: '2001:db8::12/64' } },
  });
  assert.deepEqual(await linksOf('two', six), ['eth0 2001:db8::12/64']);
  assert.match(await six.configOf('one'), /podSubnets:\s+- 2001:db8:1::\/56\s+serviceSubnets:\s+- 2001:db8:2::\/112\n/);
  await six.assertWhole();
  await six.assertUnchanged();
  delete six.workers.two;
  await six.converge('--allow', 'destroy=two');
  await six.assertWhole();
});
