import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { atEnd, thisFile } from '../../support/cleanup.ts';
import { writeFiles } from '../../support/ichor.ts';
import { startSandbox } from '../../support/sandbox.ts';
import { handedToken, listed, NO_LOGIN, project } from './support.ts';

const sandbox = await startSandbox(thisFile, { nodes: 2 });

const SCHEMATIC = '88d1f7a5c4f1d3aba7df787c448c1d3d008ed29cfb34af53fa0df4336a56040b';
const talos = { version: 'v1.12.1', extensions: ['util-linux-tools', 'iscsi-tools', 'siderolabs/qemu-guest-agent'] };
const HOSTS = { a: { proxmox_node: 'pve' }, b: { proxmox_node: 'pve2' }, c: { proxmox_node: 'pve' } };
const ONE_HOST = { a: HOSTS.a };

const content = Buffer.alloc(300_000, 'iso');
const checksum = `sha256:${createHash('sha256').update(content).digest('hex')}`;
let refusals = 0;
const server = createServer((_request, response) => response.writeHead(refusals-- > 0 ? 403 : 200).end(content));
await once(server.listen(0, '127.0.0.1'), 'listening');
atEnd(thisFile, () => server.close());
const origin = `http://127.0.0.1:${server.address().port}`;

const iso = (params) => [{ 'ensure-iso': params }];
const transfers = (mark) => sandbox.writes(mark).map(({ path }) => path.split('/').at(-1));

async function stored(name, node = 'pve', storage = 'local') {
  const volumes = await sandbox.api('GET', `/nodes/${node}/storage/${storage}/content`, { content: 'iso' });
  return volumes.find(({ volid }) => volid.endsWith(`/${name}`));
}

test('a Talos ISO is known in a dry run, stored on each node, and kept while a VM has it', async () => {
  const lab = project(sandbox, 'lab', iso({ talos }), HOSTS);
  const planned = await lab.readOnly(0, ['--check']);
  const { result } = planned.tasks[0];
  assert.equal(planned.changes.length, 2);
  assert.equal(result.volid, 'local:iso/talos-v1.12.1-88d1f7a5c4f1-metal-amd64.iso');
  assert.equal(
    result.installer,
    `${new URL(sandbox.vars.talos_factory_url).host}/metal-installer/${SCHEMATIC}:v1.12.1`,
  );

  assert.equal((await lab.run(0)).recap.changed, 2);
  assert.ok((await stored(result.name)) && (await stored(result.name, 'pve2')));
  const byId = iso({ talos: { version: '1.12.1', schematic: SCHEMATIC } });
  assert.deepEqual((await lab.readOnly(0, [], { tasks: byId })).changes, []);

  await sandbox.api('POST', '/nodes/pve2/qemu', { vmid: 900, ide2: `${result.volid},media=cdrom` });
  assert.deepEqual(listed((await lab.destroy(0)).changes), [`delete iso ${result.volid} on pve`]);
  assert.ok(!(await stored(result.name)) && (await stored(result.name, 'pve2')));
});

test('on shared storage an ISO is fetched and deleted once', async () => {
  await sandbox.api('POST', '/storage', { storage: 'nas', type: 'nfs', server: 'nas', export: '/iso', content: 'iso' });
  const image = { version: 'v1.12.1', platform: 'nocloud', secureboot: true, kernel_args: ['noapic', 'nolapic'] };
  const lab = project(sandbox, 'lab', iso({ storage: 'nas', talos: image }), HOSTS);
  const planned = await lab.readOnly(0, ['--check']);
  assert.equal(planned.changes.length, 1);
  assert.match(planned.tasks[0].result.installer, /nocloud-installer-secureboot\/9cba8e32753f91a16c1837ab8abf356a/);
  const mark = sandbox.mark();
  assert.deepEqual((await lab.run(0)).changes, planned.changes);
  assert.deepEqual(transfers(mark), ['schematics', 'download-url']);
  assert.equal((await lab.destroy(0)).changes.length, 1);
});

test('what the node cannot or may not download is uploaded', async () => {
  const lab = project(sandbox, 'lab', [], ONE_HOST);
  let mark = sandbox.mark();
  refusals = 1;
  await lab.run(0, [], { tasks: iso({ url: `${origin}/blocked.iso`, checksum }) });
  assert.deepEqual(transfers(mark), ['download-url', 'upload']);
  assert.equal((await stored('blocked.iso')).size, content.length);

  const env = await handedToken(sandbox, 'Uploader', 'Datastore.Audit,Datastore.AllocateTemplate');
  const options = { tasks: iso({ url: `${origin}/get?id=1`, name: 'named.iso' }), env, vars: NO_LOGIN };
  mark = sandbox.mark();
  await lab.run(0, [], options);
  assert.deepEqual(transfers(mark), ['upload']);
  assert.match((await lab.destroy(0, options)).output, /Keeping local:iso\/named\.iso/);
});

test('a local file is uploaded, and overwrites another only with consent', async () => {
  const lab = project(sandbox, 'lab', iso({ file: 'my disc.iso' }), ONE_HOST);
  writeFiles(lab.cwd, { 'files/my disc.iso': content });
  await lab.run(0);
  writeFiles(lab.cwd, { 'files/my disc.iso': content.subarray(1000) });
  await lab.readOnly(3);
  await lab.run(0, ['--allow', 'destroy']);
  assert.equal((await stored('my_disc.iso')).size, content.length - 1000);
  await lab.run(0, ['--allow', 'destroy'], { tasks: iso({ name: 'my_disc.iso', state: 'absent' }) });
  assert.equal(await stored('my_disc.iso'), undefined);
});

test('each mistake gives its own clear error', async () => {
  const url = `${origin}/wrong.iso`;
  const cases = [
    [{ url, storage: 'locl' }, /storage locl does not exist on node pve did you mean local\?/],
    [{ url, storage: 'local-lvm' }, /does not take iso content.*Choose from: local/],
    [{ url, node: 'pve9' }, /has no node pve9/],
    [{ url, checksum: checksum.replace(/.{4}$/, '0000') }, /checksum mismatch/],
    [{ talos: { ...talos, extensions: ['iscsi-tool'] } }, /did you mean siderolabs\/iscsi-tools/],
    [{ talos: { version: 'v1.99.0' } }, /has no Talos v1\.99\.0/],
    [{ file: 'none.iso' }, /cannot find none\.iso/],
  ];
  const tasks = cases.map(([params]) => ({ 'ensure-iso': params, ignore_errors: true }));
  const { errors } = await project(sandbox, 'lab', tasks, ONE_HOST).run(0);
  for (const [index, [, expected]] of cases.entries()) assert.match(errors[index], expected);
  assert.equal(await stored('wrong.iso'), undefined);
});
