import { buildProgram } from './program.ts';

// A reader that goes away, as `head` does, must not stop a run halfway through a change.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

try {
  await buildProgram().parseAsync();
} catch (error) {
  const { reportFatal } = await import('./fatal.ts');
  process.exitCode = reportFatal(error);
}
