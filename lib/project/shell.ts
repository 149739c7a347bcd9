import { createRequire } from 'node:module';
import type * as zx from 'zx/core';
import { IchorError } from '../common/errors.ts';

const load = createRequire(import.meta.url);

/** zx's `$`, which is loaded when first asked for, since many runs start no program. */
export function shell(options: { env: Record<string, string | undefined>; signal?: AbortSignal }): zx.Shell {
  const { $ }: typeof zx = load('zx/core');
  // zx's types promise `sync` on every `$`, but one with options of its own lacks it.
  return Object.assign($({ ...options, quiet: true }), { sync: $.sync({ ...options, quiet: true }) });
}

/** The output of a user's script, such as an inventory. */
export async function runScript(path: string, args: readonly string[]): Promise<string> {
  const output = await shell({ env: process.env })({ nothrow: true, timeout: '2m', input: '' })`exec ${path} ${args}`;
  if (output.ok) return output.stdout;
  const ending = output.signal ? 'did not finish within 2 min' : `exited with ${output.exitCode}`;
  throw new IchorError(`${path} ${ending}: ${output.stderr.trim()}`, { hint: 'Run it by hand to see why.' });
}
