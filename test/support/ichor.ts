import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { stringify } from 'yaml';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const ICHOR = join(ROOT, 'bin/ichor.js');

const scratchRoot = mkdtempSync(join(tmpdir(), 'ichor-test-'));
process.once('exit', () => rmSync(scratchRoot, { recursive: true, force: true }));

/** Writes files under a folder. What is not text or bytes is written as YAML. */
export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    const raw = typeof content === 'string' || content instanceof Uint8Array;
    writeFileSync(join(folder, name), raw ? content : stringify(content, { version: '1.1' }));
  }
}

/** A new folder with these files, removed when the test process ends. */
export function scratch(files = {}) {
  const folder = mkdtempSync(join(scratchRoot, 'p'));
  writeFiles(folder, files);
  return folder;
}

/** The environment without the developer's credentials, what npm adds, and extra certificates, which slow each start. */
export function cleanEnv() {
  const personal =
    /^(PM_|PROXMOX_|OS_|CLOUDSTACK_|ANSIBLE_|npm_|KUBECONFIG|TALOSCONFIG|SSH_AUTH_SOCK|NODE_TEST|NODE_EXTRA_CA)/;
  const kept = Object.entries(process.env).filter(([name]) => !personal.test(name));
  return { ...Object.fromEntries(kept), ICHOR_CACHE_DIR: join(scratchRoot, 'cache') };
}

/** Starts the built command. `done` gives its exit code and output, and with --json its events. */
export function startIchor(args, { cwd = ROOT, env = {}, timeout = 280_000 } = {}) {
  const child = spawn(process.execPath, [ICHOR, ...args], {
    cwd,
    env: { ...cleanEnv(), ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout,
  });
  const seen = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      seen[stream] += text;
    });
  }
  const done = new Promise((resolve) => child.on('close', resolve)).then((code) => {
    const lines = args.includes('--json') ? seen.stdout.split('\n').slice(0, -1) : [];
    const events = lines.map((line) => JSON.parse(line));
    const tasks = events.filter(({ event }) => event === 'task');
    return {
      code,
      ...seen,
      output: seen.stdout + seen.stderr,
      events,
      tasks,
      changes: tasks.flatMap((task) => task.changes),
      errors: tasks.filter((task) => task.error).map((task) => `${task.error} ${task.hint ?? ''}`),
      recap: events.find(({ event }) => event === 'recap'),
    };
  });
  return { child, seen, done };
}

export function ichor(args, options) {
  return startIchor(args, options).done;
}

/** Asserts the exit code, showing why the run ended otherwise. Gives the run back. */
export function expectExit(run, code) {
  const unusual = run.tasks.filter(({ status }) => ['failed', 'held', 'deferred'].includes(status));
  const why = unusual.map((task) => `${task.host} ${task.module} ${task.status}: ${task.error ?? task.reason}`);
  assert.equal(run.code, code, [`exit ${run.code}`, ...why, run.events.length ? run.stderr : run.output].join('\n'));
  return run;
}
