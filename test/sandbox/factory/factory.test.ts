import assert from 'node:assert/strict';
import { test } from 'node:test';
import { mediumOf } from '../../../lib/sandbox/factory/index.ts';
import { atEnd, thisFile } from '../../support/cleanup.ts';
import { PLAIN, startLab, WITH_AGENT } from '../guests/lab.ts';

const lab = await startLab();
atEnd(thisFile, () => lab.close());
const post = (body) => fetch(`${lab.factory}/schematics`, { method: 'POST', body });
const image = (path, options) => fetch(`${lab.factory}/image/${path}`, options);

test('schematics get the ids that the real Factory gives them, however they were written', async () => {
  const extensions = ['iscsi-tools', 'qemu-guest-agent', 'util-linux-tools'].map((name) => `siderolabs/${name}`);
  const known = [
    [WITH_AGENT, { systemExtensions: { officialExtensions: extensions } }],
    [PLAIN, { extraKernelArgs: [], systemExtensions: {} }],
    ['9cba8e32753f91a16c1837ab8abf356af021706ef284aef07380780177d9a06c', { extraKernelArgs: ['noapic', 'nolapic'] }],
    ['d308a2a5ee2277bed5fbaa104fcbc8d59122abfa737df987a95b4ca763459a7f', { meta: [{ value: 'foo', key: 10 }] }],
    [
      'fa8e05f142a851d3ee568eb0a8e5841eaf6b0ebc8df9a63df16ac5ed2c04f3e6',
      { secureboot: { includeWellKnownCertificates: true } },
    ],
  ];
  for (const [id, customization] of known) {
    const response = await post(JSON.stringify({ customization }));
    assert.deepEqual([response.status, (await response.json()).id], [201, id]);
  }
  assert.equal(await (await fetch(`${lab.factory}/schematics/${PLAIN}`)).text(), 'customization: {}\n');
  assert.equal((await post('customization: {extensions: []}')).status, 400);
});

test('every format of image says what it holds', async () => {
  for (const format of ['iso', 'raw', 'raw.gz', 'raw.xz', 'raw.zst', 'qcow2']) {
    const response = await image(`${PLAIN}/v1.12.1/nocloud-amd64-secureboot.${format}`);
    assert.deepEqual(mediumOf(new Uint8Array(await response.arrayBuffer())), {
      os: 'talos',
      form: format === 'iso' ? 'iso' : 'disk',
      version: 'v1.12.1',
      schematic: PLAIN,
      platform: 'nocloud',
      secureBoot: true,
    });
  }
  for (const other of ['', 'some other file', '\x1f\x8b'])
    assert.equal(mediumOf(Buffer.from(other, 'latin1')), undefined);
});

test('downloads redirect, have no checksums, and fail for what cannot be built', async () => {
  const { id: misspelt } = await (
    await post('customization: {systemExtensions: {officialExtensions: [siderolabs/zsf]}}')
  ).json();
  const statuses = [
    [302, `${PLAIN}/v1.12.1/metal-amd64.iso`],
    [200, `${PLAIN}/v1.12.1/metal-amd64.iso`, 'HEAD'],
    [402, `${PLAIN}/v1.12.1/metal-amd64.iso.sha256`],
    [404, `${PLAIN}/v1.12.99/metal-amd64.iso`],
    [404, `${'0'.repeat(64)}/v1.12.1/metal-amd64.iso`],
    [400, `${misspelt}/v1.12.1/metal-amd64.iso`],
  ];
  for (const [status, path, method] of statuses) {
    assert.equal((await image(path, { method, redirect: 'manual' })).status, status, path);
  }
});
