// Lets npm start and npm test work on a fresh clone, and keeps dist/ in step with the source.
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const modified = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
// Standard output is left to the command that follows, which may be asked for JSON.
const node = (...args) => execFileSync(process.execPath, args, { cwd: root, stdio: ['ignore', 2, 2] });

if (!existsSync(join(root, 'node_modules/esbuild'))) {
  node(process.env.npm_execpath, 'ci', '--include=dev', '--no-dry-run');
}

const built = modified('dist/cli.js');
const sources = ['lib', 'tasks'].flatMap((folder) =>
  readdirSync(join(root, folder), { recursive: true }).map((file) => join(folder, file)),
);
if (sources.some((file) => modified(file) > built)) node('scripts/build.js');
