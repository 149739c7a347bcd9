import { resolve } from 'node:path';
import { IchorError } from '../../common/errors.ts';
import { openSession } from '../../engine/index.ts';
import { type ImportOptions, importInto, refuseUsedFolder } from '../../import/index.ts';
import { openEnvironment } from '../../project/environment.ts';
import type { ConnectionFlags } from '../../project/flags.ts';
import { emptyProject } from '../../project/project.ts';
import { redactor } from '../../project/redactor.ts';
import { withoutControls } from '../../report/style.ts';
import { EXIT } from '../exit-codes.ts';
import { watchInterrupts } from '../interrupt.ts';

type ImportFlags = ConnectionFlags & ImportOptions & { extraVars?: string[] };

function say(stream: NodeJS.WriteStream, ...lines: string[]): void {
  stream.write(`${withoutControls(redactor.text(lines.join('\n')))}\n`);
}

/** `ichor import`: reads machines, and writes only new files. Gives the exit code. */
export async function importCommand(directory: string, vms: string[], flags: ImportFlags): Promise<number> {
  if (flags.talosconfig !== undefined && flags.workers) {
    throw new IchorError('--workers and --talosconfig cannot be used together', {
      hint: 'Nodes tell their own roles.',
    });
  }
  refuseUsedFolder(directory);
  const interrupt = watchInterrupts();
  const project = await emptyProject(flags);
  const { close, ...outside } = await openEnvironment(flags, resolve(directory));
  const session = openSession({
    ...project,
    ...outside,
    check: false,
    signal: interrupt.signal,
    emit: (event) => event.event === 'warning' && say(process.stderr, `Warning: ${event.message}`),
  });
  const patterns = vms.flatMap((text) => text.split(',')).flatMap((pattern) => pattern.trim() || []);
  try {
    say(process.stdout, ...(await importInto(directory, patterns, flags, project.extraVars, session)));
    return EXIT.done;
  } catch (error) {
    const code = interrupt.exitCode();
    if (code === undefined) throw error;
    return code;
  } finally {
    await session.close();
    await close();
  }
}
