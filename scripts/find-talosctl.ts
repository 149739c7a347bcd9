// Prints the path of the talosctl that the tests use, installing it once before they start side by side.
import { $ } from 'zx/core';
import { findTalosctl } from '../lib/clients/programs/index.ts';
import { Resources } from '../lib/engine/context/cache.ts';

const resources = new Resources();
const controller = {
  $: $({ quiet: true }),
  env: process.env,
  target: { environment: {} },
  vars: { read: async () => ({}) },
  signal: new AbortController().signal,
  shared: resources.shared.bind(resources),
  trace: (_kind, _detail, call) => call(),
  progress: console.error,
  warn: console.error,
};
try {
  console.log((await findTalosctl(controller, 'v1.12.1')).path);
} finally {
  await resources.close();
}
