import assert from 'node:assert/strict';
import { test } from 'node:test';
import { KEY, startLab } from '../../vm/lab.ts';

test('checksum_url is looked up by file name, and only while the template is missing', async (t) => {
  const lab = await startLab(t);
  const { url, checksum } = await lab.cloudImage();
  const [hex, other] = [checksum.slice('sha256:'.length), '0'.repeat(64)];
  const attempt = async (list, flags, exit, more) => {
    const { url: checksum_url } = await lab.serve('SHA256SUMS', list);
    lab.before = [{ 'ensure-template': { name: 'ubuntu', storage: 'local-lvm', url, checksum_url, ...more } }];
    return lab.run({ none: { state: 'absent' } }, flags, { exit });
  };
  const unlisted = await attempt(`${hex}  cloud1.img\n`, ['--check'], 2);
  assert.match(unlisted.errors[0], /SHA256SUMS has no checksum for cloud.img did you mean cloud1.img/);
  assert.match((await attempt(Buffer.alloc(2 ** 21), [], 2)).errors[0], /too large to be a list/);
  assert.match((await attempt(`${other} *cloud.img\n`, [], 2)).errors[0], /checksum mismatch/);
  assert.deepEqual(await lab.ids(), []);

  for (const list of [`# signed\r\nSHA256 (cloud.img) = ${hex.toUpperCase()}\r\n`, hex]) {
    const { changes } = await attempt(list, ['--check'], 0);
    assert.equal(changes.find(({ field }) => field === 'image').to, `cloud-${hex.slice(0, 12)}.qcow2`);
  }
  await attempt(`${other} *my-cloud.img\n${hex} *cloud.img\n`, [], 0);
  assert.deepEqual((await attempt(`${other} *cloud.img\n`, [], 0)).changes, []);
  const mirror = { url: url.replace('cloud.img', 'same.img') };
  assert.deepEqual((await attempt(`${hex}  ./same.img\n`, [], 0, mirror)).changes, []);
  assert.match((await attempt(`${other}  same.img\n`, [], 2, mirror)).errors[0], /was made from cloud-/);
});

test('a dry run lists a clone whose template and SSH key are yet to be made', async (t) => {
  const lab = await startLab(t);
  await lab.run({ old: { vmid: 100, state: 'stopped', cloud_init: { ssh_keys: KEY, storage: 'local-lvm' } } });
  lab.before = [
    { 'ensure-ssh-key': {}, register: 'key' },
    { 'ensure-template': { name: 'ubuntu', storage: 'local-lvm', ...(await lab.cloudImage()) } },
  ];
  const vms = {
    old: { vmid: 100, state: 'stopped', cloud_init: { ssh_keys: [KEY, '{{ key.public_key }}'] } },
    young: { vmid: 101, clone: 'ubuntu', cores: 4, cloud_init: { ssh_keys: '{{ key.public_key }}' } },
  };
  const { host } = await lab.run(vms, ['--check']);
  const listed = (name) => Object.fromEntries(host[name].changes.map(({ field, to }) => [field, to]));
  assert.deepEqual(listed('old'), { 'cloud_init.ssh_keys': '(known after apply)' });
  assert.deepEqual([listed('young').cores, listed('young')['cloud_init.ssh_keys']], [4, '(known after apply)']);
  await lab.run(vms);
  await lab.assertSettled(vms);
});
