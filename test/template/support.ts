import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { IchorError } from '../../lib/common/errors.ts';
import { createScope } from '../../lib/template/index.ts';
import type { LookupEnvironment } from '../../lib/template/types.ts';

/** The folder in which lookups and includes find their files. */
export const PROJECT = fileURLToPath(new URL('project', import.meta.url));

export const surroundings: LookupEnvironment = {
  searchPath: [PROJECT],
  env: { HOME: '/home/ops', TEMPLATE_TEST: '{{ 1 + 1 }}' },
  readText: (path) => readFileSync(path, 'utf8'),
  runShell: (line) => `ran ${line}\n`,
  matchHosts: (pattern) => pattern.split(','),
};

/** A scope of what a user wrote, under what commands gave. */
export function scopeOf(written = {}, given = {}) {
  const layers = [
    { values: written, templated: true },
    { values: given, templated: false },
  ];
  return createScope(layers, surroundings);
}

export const VARIABLES = {
  n: 7,
  half: 0.5,
  word: 'Node-01',
  blank: '',
  nothing: null,
  nodes: ['cp1', 'cp2', 'w1'],
  numbers: [3, 1, 2, 3],
  labels: { zone: 'a', tier: 'web' },
  vms: [
    { name: 'cp1', role: 'control', memory: 4096, net: { vlan: 10 }, disks: ['a', 'b'] },
    { name: 'w1', role: 'worker', memory: 8192, net: { vlan: 20 }, gpu: true, disks: [] },
    { name: 'W2', role: 'worker', memory: 2048, net: { vlan: 20 }, disks: ['c'] },
  ],
  partly: { good: '{{ n + 1 }}', bad: '{{ missing }}', own: '{{ partly.good * 2 }}' },
  partly_list: ['{{ n }}', '{{ missing }}'],
  ratio: '{{ 4 / 2 }}',
  circle: '{{ circle }}',
  text: 'one two\n\n  three\n',
};

export type Outcome = { value: unknown } | { error: true };

/** Templates with what ansible-core 2.20 made of them, given VARIABLES. A row without a value is an error. */
export function recorded(name: string): [string, Outcome][] {
  const lines = readFileSync(new URL(`recorded/${name}.jsonl`, import.meta.url), 'utf8')
    .trim()
    .split('\n');
  return lines
    .map((line) => JSON.parse(line))
    .map((row) => [row[0], row.length > 1 ? { value: row[1] } : { error: true }]);
}

export function outcomeOf(template: string, variables: object = VARIABLES): Outcome {
  try {
    return { value: scopeOf(variables).render(template) };
  } catch (error) {
    if (error instanceof IchorError) return { error: true };
    throw error;
  }
}
