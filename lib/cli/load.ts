import type { commands } from './commands/index.ts';

type Commands = typeof commands;

/** The build puts the commands in a bundle of their own, which the parsing of flags does not have to read. */
export async function load<Name extends keyof Commands>(name: Name): Promise<Awaited<ReturnType<Commands[Name]>>> {
  const loaded: unknown = await (await import('./commands/index.ts')).commands[name]();
  return loaded as Awaited<ReturnType<Commands[Name]>>;
}
