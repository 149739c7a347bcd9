// Prints the path of the talosctl that the tests use, installing it once before they start side by side.
import { $ } from 'zx/core';
import { findTalosctl } from '../lib/clients/programs/index.ts';
import { RunCache } from '../lib/engine/context/cache.ts';

const cache = new RunCache();
const controller = {
  $: $({ quiet: true }),
  env: process.env,
  target: { environment: {} },
  vars: { read: async () => ({}) },
  signal: new AbortController().signal,
  shared: cache.shared.bind(cache),
  trace: (_kind, _detail, call) => call(),
  progress: console.error,
  warn: console.error,
};
try {
  console.log((await findTalosctl(controller, 'v1.12.1')).path);
} finally {
  await cache.close();
}
