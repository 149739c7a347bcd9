import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { IchorError } from '../../common/errors.ts';
import { writing } from '../../common/unwritable.ts';
import type { LookupEnvironment } from '../../template/types.ts';
import { type Frame, searchPath } from '../model/frame.ts';
import type { Run } from '../model/run.ts';

/** Templates cannot wait, so this is done at once. */
function keepSecret(path: string, text: string): void {
  writing(path, () => {
    const draft = `${path}.${process.pid}.new`;
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(draft, text, { mode: 0o600, flush: true });
    renameSync(draft, path);
  });
}

/** How lookups reach the outside world during a run. */
export function lookupEnvironmentOf({ options, signal, rehearsal }: Run, frame: Frame): LookupEnvironment {
  const { env, files, inventory, redactor, secretVariables, shell } = options;
  const onLook = (): void => {
    if (rehearsal) rehearsal.guesses += 1;
  };
  return {
    get searchPath(): string[] {
      onLook();
      return searchPath(frame);
    },
    env,
    readText(path, use): string {
      onLook();
      return files.readText(path, use);
    },
    runShell(line: string): string {
      onLook();
      const run = shell({ env, signal }).sync({ cwd: frame.play.directory, timeout: '10m', nothrow: true });
      const output = run`sh -c ${line}`;
      if (output.ok) return output.stdout;
      throw new IchorError(`lookup('pipe') exited with ${output.exitCode}: ${output.stderr.trim()}`);
    },
    onLook,
    playbookDirectory: frame.play.directory,
    keepSecret: options.check ? undefined : keepSecret,
    redact: (secret) => redactor.add(secret),
    matchHosts: (pattern) => inventory.match(pattern),
    listenerFor: (name) => (secretVariables.test(name) ? (value) => redactor.addAll(value) : undefined),
  };
}
