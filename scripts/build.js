// Bundles the source into dist/. With --types it also writes the declarations that users' tasks import.
import { execFileSync, spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));

// These have native parts or data files, or must be the copy that users' tasks import. The rest is bundled.
const external = ['esbuild', 'ssh2', 'zx', '@grpc/*', '@peculiar/x509', 'reflect-metadata'];

const launcherImport = {
  name: 'launcher-import',
  setup: (plugin) =>
    plugin.onLoad({ filter: /cli.import-module\.ts$/ }, () => ({ contents: 'export const importModule = __import;' })),
};

rmSync(join(root, 'dist/bytecode'), { recursive: true, force: true });
// One script, whose parts are only evaluated when they are first imported. bin/ichor.js calls it.
await build({
  absWorkingDir: root,
  entryPoints: { cli: 'lib/cli/main.ts' },
  outdir: 'dist',
  bundle: true,
  format: 'cjs',
  platform: 'node',
  target: 'node20',
  external,
  supported: { 'dynamic-import': false },
  define: { 'import.meta.url': '__meta.url', 'import.meta.resolve': '__meta.resolve' },
  banner: { js: '(function (require, __meta, __import) { "use strict";' },
  footer: { js: '})' },
  minifyWhitespace: true,
  lineLimit: 400,
  legalComments: 'external',
  plugins: [launcherImport],
  logLevel: 'warning',
});
for (const args of [
  ['validate', 'site.yaml'],
  ['run', 'scripts/warm-up.yaml', '--check'],
]) {
  spawnSync(process.execPath, ['scripts/save-bytecode.js', ...args], { cwd: root, env: {}, timeout: 60_000 });
}

await build({
  absWorkingDir: root,
  entryPoints: { index: 'lib/index.ts' },
  outdir: 'dist',
  bundle: true,
  format: 'esm',
  platform: 'node',
  packages: 'external',
});

if (process.argv.includes('--types')) {
  const typescript = dirname(createRequire(import.meta.url).resolve('typescript/package.json'));
  execFileSync(process.execPath, [join(typescript, 'bin/tsc'), '-p', 'tsconfig.types.json'], {
    cwd: root,
    stdio: 'inherit',
  });
}
