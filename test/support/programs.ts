import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { ROOT } from './ichor.ts';

/** The path of a program that a heavy test needs. */
export function programOnPath(name) {
  const folders = [...process.env.PATH.split(delimiter), '/usr/sbin'];
  const path = folders.map((folder) => join(folder, name)).find((candidate) => existsSync(candidate));
  if (!path) throw new Error(`this test needs ${name} on PATH; .ci/install installs it`);
  return path;
}

/** The path of the real talosctl, found or installed as ichor does it. */
export function talosctlPath() {
  process.env.ICHOR_TALOSCTL ||= execFileSync(
    process.execPath,
    ['--import', 'tsx', join(ROOT, 'scripts/find-talosctl.ts')],
    { cwd: ROOT, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] },
  ).trim();
  return process.env.ICHOR_TALOSCTL;
}
