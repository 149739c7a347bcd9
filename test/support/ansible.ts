import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { messagesByHost } from '../language/cases.ts';
import { cleanEnv, ichor, ROOT, scratch } from './ichor.ts';
import { programOnPath } from './programs.ts';

const ENV = {
  LC_ALL: 'C.UTF-8',
  PYTHONDONTWRITEBYTECODE: '1',
  ANSIBLE_HOME: scratch(),
  // Left to itself Ansible takes the newest name on PATH, which may be a version manager's stub.
  ANSIBLE_PYTHON_INTERPRETER: '/usr/bin/python3',
  // With more forks, hosts join a group in the order in which their processes happen to end.
  ANSIBLE_FORKS: '1',
  ANSIBLE_CALLBACK_PLUGINS: join(ROOT, 'test/heavy/language/callbacks'),
  ANSIBLE_PIPELINING: '1',
  // So that its ssh does not outlive the test for long.
  ANSIBLE_SSH_ARGS: '-o ControlMaster=auto -o ControlPersist=5s',
  ANSIBLE_STDOUT_CALLBACK: 'messages',
};

/** Runs playbook.yaml with the real ansible-playbook. Gives the exit code, and each host's `debug` messages. */
export async function byAnsible(cwd, args = [], env = {}) {
  const options = { cwd, env: { ...cleanEnv(), ...ENV, ...env }, stdio: ['ignore', 'pipe', 'pipe'], timeout: 600_000 };
  const child = spawn(programOnPath('ansible-playbook'), ['playbook.yaml', ...args], options);
  const [stdout, stderr, [exit]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  if (exit !== 0 && exit !== 2) throw new Error(`ansible-playbook exited with ${exit}: ${stderr}`);
  const lines = stdout.split('\n').filter((line) => line.startsWith('["'));
  return { exit, messages: messagesByHost(lines.map((line) => JSON.parse(line))) };
}

/** The same, with ichor. */
export async function byIchor(cwd, args = [], env = {}) {
  const run = await ichor(['run', 'playbook.yaml', '--json', ...args], { cwd, env });
  if (run.code === 1) throw new Error(run.output);
  const shown = run.tasks.filter(({ module, status }) => module === 'debug' && /^(ok|changed)$/.test(status));
  return { exit: run.code, messages: messagesByHost(shown.map(({ host, result }) => [host, result.msg])) };
}
