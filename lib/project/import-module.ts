/** Imports a file that is not part of ichor. The build puts the launcher's own import() here: see bin/ichor.js. */
export function importModule(url: string): Promise<{ default?: unknown }> {
  return import(url);
}
