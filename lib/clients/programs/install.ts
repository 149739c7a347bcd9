import { chmod, copyFile, mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { errorCode } from '../../common/errors.ts';
import { IchorError, type ReadContext } from '../../sdk/index.ts';
import { whileInstalling } from '../http/fence.ts';
import { download, publishedChecksum } from '../http/index.ts';
import { runProgram } from '../process.ts';

/** A program's official build for this machine. */
export interface Release {
  version: string;
  url: string;
  /** A file of `SHA256  NAME` lines. */
  checksumsUrl: string;
  /** The program's path inside the download, if that is a .tar.gz. */
  member?: string;
}

const INSTALL_MS = 15 * 60_000;

/** The environment for reaching the internet: `ICHOR_INSTALL_X` stands in for the proxy variable `X`. */
function installEnv(env: ReadContext['env']): Record<string, string | undefined> {
  if (env.ICHOR_INSTALL_ENV === undefined) return { ...env };
  const proxies = ['http_proxy', 'https_proxy', 'all_proxy', 'no_proxy'].flatMap((name) => [name, name.toUpperCase()]);
  return { ...env, ...Object.fromEntries(proxies.map((name) => [name, env[`ICHOR_INSTALL_${name}`]])) };
}

async function mustRun(ctx: ReadContext, argv: string[]): Promise<void> {
  const { exitCode, stderr } = await runProgram(ctx, argv, { timeoutMs: INSTALL_MS, env: installEnv(ctx.env) });
  if (exitCode !== 0) throw new IchorError(`${argv[0]} failed: ${stderr.trim().split('\n').slice(-3).join(' ')}`);
}

/** Lets `make` produce the program in a scratch folder, then moves it into the cache in one step. */
async function intoCache(
  cache: string,
  label: string,
  name: string,
  make: (scratch: string) => Promise<string>,
): Promise<string> {
  const scratch = await mkdtemp(join(cache, '.install-'));
  try {
    const staged = join(scratch, 'staged');
    await mkdir(join(staged, 'bin'), { recursive: true });
    await copyFile(await make(scratch), join(staged, 'bin', name));
    await chmod(join(staged, 'bin', name), 0o755);
    await rename(staged, join(cache, label)).catch((error: unknown) => {
      // Another run got there first.
      if (!['ENOTEMPTY', 'EEXIST'].includes(errorCode(error) ?? '')) throw error;
    });
    return join(cache, label, 'bin', name);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** These programs are single static files, so only the file is kept of the environment that conda makes. */
export function installFromConda(
  ctx: ReadContext,
  manager: string,
  name: string,
  spec: string,
  cache: string,
): Promise<string> {
  return intoCache(cache, `conda-${spec.replace(/[^\w.]+/g, '-')}`, name, async (scratch) => {
    ctx.progress(`installing ${spec} from conda-forge`);
    const prefix = join(scratch, 'env');
    await mustRun(ctx, [
      manager,
      'create',
      '--yes',
      '--quiet',
      '--prefix',
      prefix,
      '--override-channels',
      '-c',
      'conda-forge',
      spec,
    ]);
    return join(prefix, 'bin', name);
  });
}

export function installRelease(ctx: ReadContext, name: string, release: Release, cache: string): Promise<string> {
  return intoCache(cache, release.version, name, async (scratch) => {
    const file = join(scratch, 'download');
    const { signal, progress, trace } = ctx;
    const outward = { signal, progress, trace, env: installEnv(ctx.env), shared: sharedApart(ctx) };
    await whileInstalling(async () => {
      await download(outward, release.url, file, await publishedChecksum(outward, release.checksumsUrl, release.url));
    });
    if (release.member === undefined) return file;
    await mustRun(ctx, ['tar', '-xzf', file, '-C', scratch, release.member]);
    return join(scratch, release.member);
  });
}

/** Installs keep connections of their own, since they may use another proxy than the rest of the run. */
function sharedApart(ctx: ReadContext): ReadContext['shared'] {
  return (key, open, close) => ctx.shared(`install ${key}`, open, close);
}
