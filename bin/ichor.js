#!/usr/bin/env node
// Runs the bundles with the bytecode that the build saved, since compiling them is most of a short run.
// getBuiltinModule, unlike import, does not load every lazy part of these modules.
const { existsSync, readFileSync } = process.getBuiltinModule('node:fs');
const { createRequire } = process.getBuiltinModule('node:module');
const { Script } = process.getBuiltinModule('node:vm');

// Bytecode is only safe for the very build of Node that made it. Any other compiles the bundles afresh.
const runtime = `${process.version}-${process.platform}-${process.arch}`;

/** By name, for scripts/save-bytecode.js. */
export const bundles = new Map();

function load(name) {
  if (bundles.has(name)) return bundles.get(name).exports;
  const source = new URL(`../dist/${name}.js`, import.meta.url);
  const bytecode = new URL(`bytecode/${name}-${runtime}`, source);
  const cachedData = existsSync(bytecode) ? readFileSync(bytecode) : undefined;
  const script = new Script(readFileSync(source, 'utf8'), { filename: source.href, cachedData });
  const bundle = { script, bytecode, exports: {} };
  bundles.set(name, bundle);
  script.runInThisContext()(bundle, createRequire(import.meta.url), {
    load,
    meta: import.meta,
    import: (url) => import(url),
  });
  return bundle.exports;
}

load('cli');
