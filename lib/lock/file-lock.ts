import { rmSync } from 'node:fs';
import { link, readFile, rename, rm, stat, utimes, writeFile } from 'node:fs/promises';
import * as z from 'zod';
import { errorCode, IchorError } from '../common/errors.ts';
import { isRunning, thisProcess } from '../common/process-identity.ts';

const HEARTBEAT_MS = 5000;
/** A holder on another machine cannot be asked, so it counts as dead once its heartbeat has stopped this long. */
const SILENCE_MS = 30_000;

const holderSchema = z.object({
  pid: z.int().positive(),
  machine: z.string(),
  birth: z.string().optional(),
  since: z.string(),
});
type Holder = z.output<typeof holderSchema>;

function parseHolder(content: string): Holder | undefined {
  try {
    return holderSchema.parse(JSON.parse(content));
  } catch {
    return undefined;
  }
}

async function isAlive(holder: Holder, path: string): Promise<boolean> {
  if (holder.machine === thisProcess().machine) return isRunning(holder);
  const beat = await stat(path).catch(() => undefined);
  return beat !== undefined && Date.now() - beat.mtimeMs < SILENCE_MS;
}

/** Clears a dead run's lock, unless another run has replaced it with its own meanwhile. */
async function clear(path: string, deadContent: string): Promise<void> {
  const taken = `${path}.${process.pid}.dead`;
  try {
    await rename(path, taken);
    if ((await readFile(taken, 'utf8')) !== deadContent) await link(taken, path);
  } catch (error) {
    if (!['ENOENT', 'EEXIST'].includes(errorCode(error) ?? '')) throw error;
  } finally {
    await rm(taken, { force: true });
  }
}

async function take(path: string, cluster: string): Promise<void> {
  const own: Holder = { ...thisProcess(), since: new Date().toISOString() };
  // Linking a finished file means that nobody ever reads half a lock.
  const draft = `${path}.${process.pid}`;
  await writeFile(draft, JSON.stringify(own), { mode: 0o600 });
  try {
    for (let tries = 0; tries < 5; tries += 1) {
      try {
        return await link(draft, path);
      } catch (error) {
        if (errorCode(error) !== 'EEXIST') throw error;
      }
      const content = await readFile(path, 'utf8').catch(() => '');
      const holder = parseHolder(content);
      if (holder && (await isAlive(holder, path))) {
        const where = `process ${holder.pid} on ${holder.machine.split(' ')[0]}, since ${holder.since}`;
        throw new IchorError(`another run is working on the cluster ${cluster} and holds its lock (${where})`, {
          hint: 'Wait for it to end. --check can run meanwhile.',
        });
      }
      await clear(path, content);
    }
    throw new IchorError(`cannot take the lock ${path}`, { hint: 'Other runs keep taking it. Try again.' });
  } finally {
    await rm(draft, { force: true });
  }
}

/** Takes the lock file, and gives the function that releases it. */
export async function acquireLock(path: string, cluster: string): Promise<() => void> {
  await take(path, cluster);
  const heartbeat = setInterval(() => utimes(path, new Date(), new Date()).catch(() => {}), HEARTBEAT_MS).unref();
  const release = (): void => {
    clearInterval(heartbeat);
    process.off('exit', release);
    rmSync(path, { force: true });
  };
  process.once('exit', release);
  return release;
}
