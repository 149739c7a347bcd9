import { execFileSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { ROOT, scratch } from './ichor.ts';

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

/** The path of a stand-in for a talosctl that cannot be had, such as v1.13.9. */
export function newerTalosctl(version) {
  const path = join(scratch(), 'talosctl');
  const standIn = `'${process.execPath}' '${join(ROOT, 'test/support/newer-talosctl.js')}' ${version}`;
  const script = `#!/bin/sh
case "$*" in
  'version --client'*) echo 'Talos ${version}' ;;
  upgrade* | apply-config*--mode=reboot* | gen*--talos-version?v1.14*) exec ${standIn} '${talosctlPath()}' "$@" ;;
  *) exec '${talosctlPath()}' "$@" ;;
esac
`;
  writeFileSync(path, script, { mode: 0o700 });
  return path;
}
