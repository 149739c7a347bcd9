import { createHash } from 'node:crypto';
import { lstatSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isRunning, thisProcess } from './process-identity.ts';

/** Containers may share a temporary folder, and cannot see each other's processes. */
function machinePrefix(): string {
  return `ichor-${createHash('sha256').update(thisProcess().machine).digest('hex').slice(0, 8)}-`;
}

/** Makes a 0700 folder whose name says which process it belongs to. */
export function makeTempFolder(): string {
  const { pid, birth = '' } = thisProcess();
  return mkdtempSync(join(tmpdir(), `${machinePrefix()}${pid}.${birth}-`));
}

/** Removes this user's folders of runs that were killed, since they may hold copies of secrets. */
export function sweepTempFolders(): void {
  const pattern = new RegExp(`^${machinePrefix()}([1-9]\\d*)\\.(\\d+)?-\\w{6}$`);
  const orPassOver = (work: () => void): void => {
    try {
      work();
    } catch {
      // Another run is sweeping too, or the folder cannot be listed.
    }
  };
  orPassOver(() => {
    for (const name of readdirSync(tmpdir())) {
      const [, pid, birth] = pattern.exec(name) ?? [];
      if (pid === undefined || isRunning({ pid: Number(pid), birth })) continue;
      const path = join(tmpdir(), name);
      orPassOver(() => lstatSync(path).uid === process.getuid?.() && rmSync(path, { recursive: true }));
    }
  });
}
