import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { programOnPath } from '../../support/programs.ts';
import { type Outcome, PROJECT, surroundings, VARIABLES } from '../../template/support.ts';

const TASKS = [
  {
    debug: { msg: "{{ [lookup('vars', 'case_' ~ item)] }}" },
    loop: '{{ range(count) | list }}',
    register: 'all',
    ignore_errors: true,
  },
  {
    copy: {
      dest: '{{ playbook_dir }}/results.json',
      content: "{{ all.results | map(attribute='msg', default='failed') | to_json }}",
    },
  },
];

/** What the ansible-playbook on PATH makes of each template, in one run. */
export function askAnsible(templates: string[], env = {}): Outcome[] {
  const folder = mkdtempSync(join(tmpdir(), 'ichor-ansible-'));
  try {
    cpSync(PROJECT, folder, { recursive: true });
    const cases = Object.fromEntries(templates.map((template, index) => [`case_${index}`, template]));
    const vars = {
      ...VARIABLES,
      ...cases,
      count: templates.length,
      ansible_python_interpreter: '{{ ansible_playbook_python }}',
    };
    writeFileSync(
      join(folder, 'play.yaml'),
      JSON.stringify([{ hosts: 'localhost', gather_facts: false, vars, tasks: TASKS }]),
    );
    const run = spawnSync(programOnPath('ansible-playbook'), ['play.yaml'], {
      cwd: folder,
      env: {
        ...surroundings.env,
        PATH: process.env.PATH,
        HOME: folder,
        LC_ALL: 'C.UTF-8',
        ANSIBLE_LOCAL_TEMP: folder,
        ANSIBLE_REMOTE_TEMP: folder,
        ...env,
      },
      stdio: ['ignore', 'pipe', 'pipe'],
      encoding: 'utf8',
      maxBuffer: 1 << 28,
      timeout: 600_000,
    });
    assert.ifError(run.error);
    assert.equal(run.status, 0, run.stdout.slice(-2000) + run.stderr.slice(-2000));
    const messages = JSON.parse(readFileSync(join(folder, 'results.json'), 'utf8'));
    assert.equal(messages.length, templates.length);
    return messages.map((message) => (Array.isArray(message) ? { value: message[0] } : { error: true }));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
