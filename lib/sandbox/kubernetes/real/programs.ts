import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { messageOf } from '../../../common/errors.ts';
import { PROXY_VARIABLES } from '../../core/dead-end.ts';

export interface Programs {
  etcd: string;
  apiServer: string;
}

const PACKAGES = ['etcd', 'kubernetes-server'];
const INSTALL_MS = 15 * 60_000;
const NEEDS = 'for Helm releases and manifests, the sandbox needs etcd and kube-apiserver on PATH';

function find(name: string, ...moreFolders: string[]): string | undefined {
  const folders = [...(process.env.PATH ?? '').split(delimiter).filter(Boolean), ...moreFolders];
  return folders.map((folder) => resolve(folder, name)).find((path) => existsSync(path));
}

/** A run that hosts the sandbox has swapped its proxies for a dead end, and kept the user's under other names. */
function outwardEnv(): NodeJS.ProcessEnv {
  const { env } = process;
  if (env.ICHOR_INSTALL_ENV === undefined) return env;
  return { ...env, ...Object.fromEntries(PROXY_VARIABLES.map((name) => [name, env[`ICHOR_INSTALL_${name}`]])) };
}

/** Both programs are single files, so nothing else is kept of the environment that conda makes. */
async function install(cache: string, signal: AbortSignal): Promise<void> {
  const manager = find('micromamba') ?? find('mamba') ?? find('conda');
  if (!manager) throw new Error(`${NEEDS}. conda-forge has them as ${PACKAGES.join(' and ')}`);
  await mkdir(cache, { recursive: true });
  const scratch = await mkdtemp(join(cache, '.install-'));
  try {
    const prefix = join(scratch, 'env');
    const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '-c', 'conda-forge'];
    await promisify(execFile)(manager, [...args, ...PACKAGES], { env: outwardEnv(), timeout: INSTALL_MS, signal });
    for (const name of ['etcd', 'kube-apiserver']) await rename(join(prefix, 'bin', name), join(cache, name));
  } catch (error) {
    throw new Error(`${NEEDS}, and ${manager} could not install them: ${messageOf(error).trim().split('\n').at(-1)}`);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** Looks on PATH and in ichor's cache, and installs from conda-forge what is in neither. */
export async function findPrograms(signal: AbortSignal): Promise<Programs> {
  const { ICHOR_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  const cache = resolve(ICHOR_CACHE_DIR || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'ichor'), 'sandbox');
  const [etcd, apiServer] = [find('etcd', cache), find('kube-apiserver', cache)];
  if (etcd && apiServer) return { etcd, apiServer };
  await install(cache, signal);
  return { etcd: join(cache, 'etcd'), apiServer: join(cache, 'kube-apiserver') };
}
