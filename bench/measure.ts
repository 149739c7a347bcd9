import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { cleanEnv, ICHOR, ROOT } from '../test/support/ichor.ts';

const DEADLINE_MS = 20 * 60_000;

/** Runs a command to a clean exit. Gives its wall time in seconds, and its output. */
export async function timed([program, ...args], { cwd = ROOT, env = {} } = {}) {
  const options = { cwd, env: { ...cleanEnv(), ...env }, timeout: DEADLINE_MS, maxBuffer: 2 ** 28 };
  const start = performance.now();
  const running = promisify(execFile)(program, args, options);
  running.child.stdin.end();
  const output = await running;
  return { seconds: (performance.now() - start) / 1000, ...output };
}

export const node = (...args) => [process.execPath, ...args];
export const ichor = (...args) => node(ICHOR, ...args);

function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}

/** The median seconds of each contestant. They take turns, so that a change in the machine's load hits all alike. */
export async function race(rounds, contestants) {
  const entries = Object.entries(contestants).map(([name, run]) => ({ name, run, times: [] }));
  for (let round = 0; round < rounds; round++) {
    for (const { run, times } of entries) times.push((await run()).seconds);
  }
  return Object.fromEntries(entries.map(({ name, times }) => [name, median(times)]));
}

export const seconds = (value) => (value < 1 ? `${Math.round(value * 1000)} ms` : `${value.toPrecision(3)} s`);

/** Prints a row of the table. The goal is `{ atMost }` or `{ atLeast }`. */
export function row(work, measured, figure, { atMost, atLeast, unit = '×' }) {
  const met = atMost === undefined ? figure >= atLeast : figure <= atMost;
  const goal = atMost === undefined ? `≥ ${atLeast}` : `≤ ${atMost}`;
  const shown = Number.isInteger(figure) ? figure : figure.toFixed(figure < 2 ? 2 : 1);
  console.log(`| ${work} | ${measured} | ${shown}${unit} | ${goal}${unit} | ${met ? 'met' : '**missed**'} |`);
}

/** The environment in which a run prints the most bytes that it had resident. */
export const PEAK_MEMORY = { NODE_OPTIONS: `--import=${import.meta.resolve('./peak-memory.js')}` };
