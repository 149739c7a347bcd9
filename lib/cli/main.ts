import { load } from './load.ts';
import { buildProgram } from './program.ts';

// A reader that goes away, as `head` does, must not stop a run halfway through a change.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

buildProgram()
  .parseAsync()
  .catch(async (error: unknown) => {
    process.exitCode = (await load('fatal')).reportFatal(error);
  });
