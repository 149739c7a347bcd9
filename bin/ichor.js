#!/usr/bin/env node
// Runs the bundle with the bytecode that the build saved, since compiling it is most of a short run.
// getBuiltinModule, unlike import, does not load every lazy part of these modules.
const { existsSync, readFileSync } = process.getBuiltinModule('node:fs');
const { createRequire } = process.getBuiltinModule('node:module');
const { Script } = process.getBuiltinModule('node:vm');

const bundle = new URL('../dist/cli.js', import.meta.url);

/** Bytecode is only safe for the very build of Node that made it. Any other compiles the bundle afresh. */
export const bytecode = new URL(`bytecode/${process.version}-${process.platform}-${process.arch}`, bundle);

export const script = new Script(readFileSync(bundle, 'utf8'), {
  filename: bundle.href,
  cachedData: existsSync(bytecode) ? readFileSync(bytecode) : undefined,
});
script.runInThisContext()(createRequire(import.meta.url), import.meta, (url) => import(url));
