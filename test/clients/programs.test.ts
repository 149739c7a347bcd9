import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, readdirSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { atEnd } from '../support/cleanup.ts';
import { ROOT, scratch } from '../support/ichor.ts';
import { programOnPath } from '../support/programs.ts';

const saying = (version) => `#!/bin/sh\necho "Talos ${version}"\n`;
const ASSET = `talosctl-${process.platform}-${process.arch === 'x64' ? 'amd64' : process.arch}`;

/** A machine with these programs on its PATH, a release site on loopback and an empty cache. */
async function machine(t, programs = {}, checksumOf = saying('v1.12.1')) {
  const bin = scratch(programs);
  for (const name of Object.keys(programs)) chmodSync(join(bin, name), 0o755);
  for (const name of ['bash', 'mkdir', 'chmod']) symlinkSync(programOnPath(name), join(bin, name));
  const requests = [];
  const site = createServer((request, response) => {
    requests.push(request.url);
    const sum = createHash('sha256').update(checksumOf).digest('hex');
    if (request.url === '/v1.12.1/sha256sum.txt') response.end(`${'0'.repeat(64)}  ${ASSET}.sig\n${sum}  ${ASSET}\n`);
    else if (request.url === `/v1.12.1/${ASSET}`) response.writeHead(302, { location: '/blob' }).end();
    else response.end(saying('v1.12.1'));
  }).listen(0, '127.0.0.1');
  await once(site, 'listening');
  atEnd(t, () => site.close());
  const cache = scratch();
  const env = { PATH: bin, ICHOR_CACHE_DIR: cache, ICHOR_TALOSCTL_MIRROR: `http://127.0.0.1:${site.address().port}` };
  const args = ['--import', 'tsx', 'scripts/find-talosctl.ts'];
  const find = async (more) =>
    (await promisify(execFile)(process.execPath, args, { cwd: ROOT, env: { ...env, ...more } })).stdout.trim();
  return { bin, cache, requests, find };
}

test('a setting wins over PATH, and PATH over installing', async (t) => {
  const { bin, find, requests } = await machine(t, { talosctl: saying('v1.12.6'), other: saying('v1.11.0') });
  assert.equal(await find(), join(bin, 'talosctl'));
  assert.equal(await find({ ICHOR_TALOSCTL: join(bin, 'other') }), join(bin, 'other'));
  assert.deepEqual(requests, []);
});

test('another minor on PATH is passed over for the release, which is then cached', async (t) => {
  const { cache, find, requests } = await machine(t, { talosctl: saying('v1.11.5'), conda: '#!/bin/sh\nexit 1\n' });
  const installed = join(cache, 'talosctl/v1.12.1/bin/talosctl');
  assert.deepEqual([await find(), await find()], [installed, installed]);
  assert.equal(requests.length, 3);
});

test('a release with the wrong checksum is not kept', async (t) => {
  const { cache, find } = await machine(t, {}, 'something else');
  await assert.rejects(find(), /checksum mismatch/);
  assert.deepEqual(readdirSync(join(cache, 'talosctl')), []);
});

test('a conda on PATH is asked for conda-forge alone, before the release', async (t) => {
  const mamba = `#!/bin/sh
[ "$6 $7 $8 $9" = "--override-channels -c conda-forge talosctl=1.12" ] || exit 1
mkdir -p "$5/bin"; printf '#!/bin/sh\\necho v1.12.6\\n' > "$5/bin/talosctl"`;
  const { find, requests } = await machine(t, { mamba });
  assert.match(await find(), /conda-talosctl-1\.12\/bin\/talosctl$/);
  assert.deepEqual(requests, []);
});
