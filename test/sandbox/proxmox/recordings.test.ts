import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { ROOT } from '../../support/ichor.ts';
import { startSandbox } from '../../support/sandbox.ts';
import { comparable, differences } from './comparable.ts';
import { serveFiles } from './file-server.ts';
import { KNOWN_DIFFERENCES } from './known-differences.ts';
import { Replayer } from './replay.ts';

const FOLDER = join(ROOT, 'test/fixtures/proxmox-recordings/transcripts');
const HOUR = 3_600_000;

/** The node on which the recordings were made. */
async function startRecordedNode(t, name) {
  const sandbox = await startSandbox(t);
  await sandbox.control('/proxmox/node', {
    name: 'pve',
    cpus: 2,
    bridges: [{ name: 'vmbr0', ports: [], vlanAware: false }],
  });
  await sandbox.control('/timing', { statistics: HOUR, task: 0 });
  await sandbox.control('/proxmox/ha-manager', { runs: false });
  if (name === 'worker-race') await sandbox.control('/proxmox/lose-worker', { task: 'qmcreate' });
  if (name !== 'lvm-thin') await sandbox.api('DELETE', '/storage/local-lvm');
  return sandbox;
}

/** Lets as much time pass as the recording did before this exchange. */
async function keepStep(sandbox, { note, params }) {
  if (note === 'final task status' || note === 'its tasks' || / s later/.test(note))
    await sandbox.control('/proxmox/settle', {});
  if (/ s later|^cluster resources$/.test(note)) await sandbox.control('/proxmox/push-statistics', {});
  // The one clone that is looked at while it runs.
  if (params.bwlimit) await sandbox.control('/timing', { diskCopy: 4000 });
}

for (const file of readdirSync(FOLDER)) {
  const name = file.replace('.jsonl', '');
  const lines = readFileSync(join(FOLDER, file), 'utf8').trim().split('\n');

  test(`the sandbox answers the ${lines.length} exchanges of ${name} as Proxmox VE 9.2 did`, async (t) => {
    const sandbox = await startRecordedNode(t, name);
    const replayer = new Replayer(sandbox, await serveFiles(t));
    const known = KNOWN_DIFFERENCES.filter((entry) => entry.file === name);
    const unseen = new Set(known.flatMap(({ lines, racy }) => (racy ? [] : lines)));
    const unexplained = [];
    for (const [index, line] of lines.entries()) {
      const recorded = JSON.parse(line);
      await keepStep(sandbox, recorded);
      const actual = comparable(recorded.path, await replayer.send(recorded));
      const expected = comparable(recorded.path, replayer.translate(recorded));
      for (const difference of differences(expected, actual)) {
        const excuse = known.find((entry) => entry.lines.includes(index + 1) && entry.at.test(difference.at));
        if (excuse) unseen.delete(index + 1);
        else unexplained.push(`line ${index + 1} (${recorded.note}): ${JSON.stringify(difference)}`);
      }
    }
    assert.equal(unexplained.length, 0, unexplained.join('\n'));
    assert.deepEqual([...unseen], [], 'these lines are listed as different, and no longer are');
  });
}
