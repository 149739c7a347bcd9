import { IchorError } from '../../common/errors.ts';
import type { LookupEnvironment } from '../../template/types.ts';
import { type Frame, searchPath } from '../model/frame.ts';
import type { RunOptions } from '../model/options.ts';

/** How lookups reach the outside world during a run. */
export function lookupEnvironmentOf(options: RunOptions, signal: AbortSignal, frame: Frame): LookupEnvironment {
  const { env, files, inventory, redactor, secretVariables, shell } = options;
  return {
    get searchPath(): string[] {
      return searchPath(frame);
    },
    env,
    readText: (path) => files.readText(path),
    runShell(line: string): string {
      const run = shell({ env, signal }).sync({ cwd: frame.play.directory, timeout: '10m', nothrow: true });
      const output = run`sh -c ${line}`;
      if (output.ok) return output.stdout;
      throw new IchorError(`lookup('pipe') exited with ${output.exitCode}: ${output.stderr.trim()}`);
    },
    matchHosts: (pattern) => inventory.match(pattern),
    onResolve(name: string, value: unknown): void {
      if (secretVariables.test(name)) redactor.addAll(value);
    },
  };
}
