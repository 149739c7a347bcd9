// The simulator as another client sees it: cs, from Debian's python3-cs.

import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { test } from 'node:test';
import { FINGERPRINT, instance, KEY, SMALL, startLab } from '../../cloudstack/lab.ts';
import { cloudstackCatalogue, schemaFolder } from '../../support/api-schemas.ts';
import { thisFile } from '../../support/cleanup.ts';
import { cleanEnv } from '../../support/ichor.ts';

const lab = await startLab(thisFile, { checkSchemas: false });
const { url, api_key, secret_key, ca_file } = lab.sandbox.info.cloudstack;
const LOGIN = {
  CLOUDSTACK_ENDPOINT: url,
  CLOUDSTACK_KEY: api_key,
  CLOUDSTACK_SECRET: secret_key,
  CLOUDSTACK_VERIFY: ca_file,
  CLOUDSTACK_POLL_INTERVAL: '0.05',
};

/** Gives the reply or the job's result, or else all that was printed. */
function cs(command, params = {}, env = {}) {
  const args = ['-m', 'cs', '-q', command, ...Object.entries(params).map((pair) => pair.join('='))];
  return new Promise((resolve) => {
    execFile('/usr/bin/python3', args, { env: { ...cleanEnv(), ...LOGIN, ...env } }, (error, stdout, stderr) =>
      resolve(error || stdout.includes('errorcode') ? stdout + stderr : JSON.parse(stdout || '{}')),
    );
  });
}

test('signatures are checked, by GET and by POST', async () => {
  assert.equal((await cs('listZones')).count, 2);
  const description = "a*b+c/d:(é)!' x";
  const made = await cs('createSecurityGroup', { name: 'Web SG', description }, { CLOUDSTACK_METHOD: 'post' });
  assert.equal(made.securitygroup.description, description);
  assert.match(await cs('listZones', {}, { CLOUDSTACK_SECRET: 'wrong' }), /"errorcode": 401/);
  assert.match(await cs('listZones', {}, { CLOUDSTACK_KEY: 'wrong' }), /"errorcode": 401/);
  assert.match(await cs('listZones', { signatureVersion: 3, expires: '2020-01-02T03:04:05+0000' }), /"errorcode": 401/);
  assert.match(await cs('listClusters'), /"errorcode": 432/);
});

test('lists come in pages, and an empty one has no key', async () => {
  assert.deepEqual(await cs('listSSHKeyPairs'), {});
  assert.equal((await cs('listZones', { page: 2, pagesize: 1 })).zone[0].name, 'zone-2');
  assert.deepEqual(await cs('listZones', { page: 3, pagesize: 1 }), { count: 2 });
  assert.match(await cs('listZones', { pagesize: 1 }), /"errorcode": 431/);
  assert.match(await cs('listZones', { page: 1, pagesize: 501 }), /max allowed page size/);
});

test('jobs succeed and fail, and ichor adopts what cs made', async () => {
  assert.equal((await cs('registerSSHKeyPair', { name: 'mine', publickey: KEY })).keypair.fingerprint, FINGERPRINT);
  assert.match(await cs('registerSSHKeyPair', { name: 'again', publickey: KEY }), /already exists/);
  const { id: securitygroupid } = (await cs('createSecurityGroup', { name: 'web' })).securitygroup;
  const rule = { securitygroupid, protocol: 'TCP', startport: 0, endport: 0, cidrlist: '192.0.2.0/24,198.18.0.0/15' };
  const { ingressrule } = (await cs('authorizeSecurityGroupIngress', rule)).securitygroup;
  assert.deepEqual(
    ingressrule.map(({ protocol, endport }) => `${protocol} ${endport}`),
    ['tcp 65535', 'tcp 65535'],
  );
  assert.match(await cs('authorizeSecurityGroupIngress', rule), /"errorcode": 530/);

  const { virtualmachine: vm } = await cs('deployVirtualMachine', {
    name: 'web10',
    zoneid: (await cs('listZones', { name: SMALL.zone })).zone[0].id,
    serviceofferingid: (await cs('listServiceOfferings', { name: SMALL.offering })).serviceoffering[0].id,
    templateid: (await cs('listTemplates', { name: SMALL.template, templatefilter: 'executable' })).template[0].id,
    securitygroupids: securitygroupid,
    keypair: 'mine',
  });
  assert.equal(vm.state, 'Running');
  assert.match(await cs('updateVirtualMachine', { id: vm.id, securitygroupids: securitygroupid }), /must be Stopped/);
  assert.match(await cs('deleteSecurityGroup', { id: securitygroupid }), /"errorcode": 536/);

  await lab.run([instance({ name: 'web10', keypair: 'mine', security_groups: 'web' })], ['--allow', 'adopt']);
  const [found] = (await cs('listVirtualMachines', { name: 'web1' })).virtualmachine;
  assert.deepEqual(found.tags, [{ key: 'ichor-lab', value: vm.id }]);
});

test('replies have only the published fields', { skip: !schemaFolder && 'ICHOR_API_SCHEMAS is not set' }, async () => {
  const { commands, shapes } = cloudstackCatalogue();
  const strays = (item, shape) =>
    Object.entries(item).flatMap(([field, value]) => {
      const type = shapes[shape][field];
      if (!type) return `${shape}.${field}`;
      return type.shape ? value.flatMap((inner) => strays(inner, type.shape)) : [];
    });
  const kinds = 'Projects Zones ServiceOfferings Templates Networks SSHKeyPairs SecurityGroups VirtualMachines Volumes';
  for (const command of kinds.split(' ').map((kind) => `list${kind}`)) {
    const { listKey, response } = commands[command];
    const items = (await lab.api(command, { templatefilter: 'executable' }))[listKey];
    assert.deepEqual(
      items.flatMap((item) => strays(item, response)),
      [],
    );
  }
});
